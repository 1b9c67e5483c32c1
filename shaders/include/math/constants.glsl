// Written by tools/math_constants.py. The polynomials are Chebyshev fits.
// clang-format off

#if VALUE == F32
const value PI = 3.14159274;
const value SQRT_HALF = 0.707106769;
const value2 LOG2_E = value2(1.44269502, 1.92596303e-8);
const value2 LOG10_E = value2(0.434294492, -1.010305e-8);
// Split into short parts (Cody-Waite), whose products with a small integer are exact.
const value2 LN_2 = value2(0.693145752, 1.42860677e-6);
const value4 HALF_PI = value4(1.57080078, -4.45358455e-6, -8.70613803e-10, 6.22337197e-14);
const value CODY_WAITE_LIMIT = 4096;
// Where erf(x) rounds to one, and where exp(-x^2 / 2) has the exponent of zero.
const value ERF_LIMIT = 4.0;
const value GAUSS_LIMIT = 13.2687368;
// The bits of 2 / pi, from 64 places before the point.
const uint TWO_OVER_PI[] = {0x00000000u, 0x00000000u, 0xA2F9836Eu, 0x4E441529u, 0xFC2757D1u,
        0xF534DDC0u, 0xDB629599u, 0x3C439041u, 0xFE5163ABu};

// exp(x) = 1 + x + x^2 p(x), for |x| <= ln(2) / 2
value exp_polynomial(value x) {
    return 0.5 + x * (0.166666672 + x * (0.041666463 + x * (0.0083333021 + x *
        (0.00139338849 + x * 0.000198987094))));
}

// atanh(x) = x + x^3 p(x^2), for |x| <= 0.172
value atanh_polynomial(value x) {
    return 0.333333343 + x * (0.200000614 + x * (0.142752931 + x * 0.116684057));
}

// sin(x) = x + x^3 p(x^2), for |x| <= pi / 4
value sin_polynomial(value x) {
    return -0.166666672 + x * (0.00833333191 + x * (-0.000198400739 + x * 2.72483658e-6));
}

// cos(x) = 1 + x^2 p(x^2), for |x| <= pi / 4
value cos_polynomial(value x) {
    return -0.5 + x * (0.0416666493 + x * (-0.00138875761 + x * 2.44620751e-5));
}

// atan(x) = x + x^3 p(x^2), for |x| <= 1
value atan_polynomial(value x) {
    return -0.333333313 + x * (0.199997395 + x * (-0.142785683 + x * (0.110337645 + x *
        (-0.0865688026 + x * (0.0625016913 + x * (-0.0358715393 + x *
        (0.0135077713 + x * -0.00238699722)))))));
}

// erf(x) = x + x p(x^2), for |x| <= 1
value erf_polynomial(value x) {
    return 0.128379166 + x * (-0.37612626 + x * (0.112835944 + x * (-0.0268542115 + x *
        (0.00518908724 + x * (-0.00080168643 + x * 7.87587487e-5)))));
}

// erfc(x) = exp(-p(x - 1) / 2), for 1 <= x <= ERF_LIMIT
value erfc_polynomial(value x) {
    return 3.69921112 + x * (5.2779355 + x * (1.68620944 + x * (0.083151482 + x *
        (-0.0201556161 + x * (0.00410860172 + x * (-0.000640479149 + x *
        (6.59216603e-5 + x * -3.2743028e-6)))))));
}

// exp(-x / 2) = p(x), for |x| <= ln(2)
value gaussian_polynomial(value x) {
    return 1.0 + x * (-0.5 + x * (0.125 + x * (-0.0208330173 + x * (0.00260414695 + x *
        (-0.000261725916 + x * 2.17831839e-5)))));
}

// normal_tail(x) = exp(-x^2 / 2) p((x - 4) / (x + 4)) / (x + 4), for 0 <= x <= GAUSS_LIMIT
value tail_polynomial(value x) {
    return 0.755285144 + x * (-0.607897162 + x * (0.387135625 + x * (-0.186509579 + x *
        (0.0604272932 + x * (-0.00760236336 + x * (-0.00365845812 + x *
        (0.00165809004 + x * 0.000459348084)))))));
}

// normal_tail(x) = 2^p(x), for 0 <= x <= 5.5. Beyond, p keeps falling.
value half_tail_polynomial(value x) {
    return -0.999990225 + x * (-1.15133691 + x * (-0.458222598 + x * (-0.0542171374 + x *
        (0.00863847882 + x * (-0.000964630744 + x * (6.60177684e-5 + x * -2.05981132e-6))))));
}
#endif

#if VALUE == F64
const value PI = 3.1415926535897931LF;
const value SQRT_HALF = 0.70710678118654757LF;
const value2 LOG2_E = value2(1.4426950408889634LF, 2.0355273740931033e-17LF);
const value2 LOG10_E = value2(0.43429448190325182LF, 1.0983196502167651e-17LF);
// Split into short parts (Cody-Waite), whose products with a small integer are exact.
const value2 LN_2 = value2(0.69314718055989033LF, 5.4979230187083712e-14LF);
const value4 HALF_PI = value4(1.5707963267950618LF, -1.6513995372428237e-13LF,
        1.6446256936329194e-26LF, -4.9359512152810447e-39LF);
const value CODY_WAITE_LIMIT = 4096;
// Where erf(x) rounds to one, and where exp(-x^2 / 2) has the exponent of zero.
const value ERF_LIMIT = 6.0;
const value GAUSS_LIMIT = 37.658719195236159LF;
// The bits of 2 / pi, from 64 places before the point.
const uint TWO_OVER_PI[] = {0x00000000u, 0x00000000u, 0xA2F9836Eu, 0x4E441529u, 0xFC2757D1u,
        0xF534DDC0u, 0xDB629599u, 0x3C439041u, 0xFE5163ABu, 0xDEBBC561u, 0xB7246E3Au, 0x424DD2E0u,
        0x06492EEAu, 0x09D1921Cu, 0xFE1DEB1Cu, 0xB129A73Eu, 0xE88235F5u, 0x2EBB4484u, 0xE99C7026u,
        0xB45F7E41u, 0x3991D639u, 0x835339F4u, 0x9C845F8Bu, 0xBDF9283Bu, 0x1FF897FFu, 0xDE05980Fu,
        0xEF2F118Bu, 0x5A0A6D1Fu, 0x6D367ECFu, 0x27CB09B7u, 0x4F463F66u, 0x9E5FEA2Du, 0x7527BAC7u,
        0xEBE5F17Bu, 0x3D0739F7u, 0x8A5292EAu, 0x6BFB5FB1u, 0x1F8D5D08u, 0x56033046u};

// exp(x) = 1 + x + x^2 p(x), for |x| <= ln(2) / 2
value exp_polynomial(value x) {
    return 0.5LF + x * (0.16666666666666671LF + x * (0.041666666666666678LF + x *
        (0.0083333333333259849LF + x * (0.0013888888888875118LF + x *
        (0.00019841269875346058LF + x * (2.4801587348505852e-5LF + x *
        (2.7557254735997524e-6LF + x * (2.7557249124170324e-7LF + x *
        (2.5105492510847963e-8LF + x * 2.0923733455502486e-9LF)))))))));
}

// atanh(x) = x + x^3 p(x^2), for |x| <= 0.172
value atanh_polynomial(value x) {
    return 0.33333333333333331LF + x * (0.20000000000000456LF + x * (0.14285714285391105LF + x *
        (0.11111111198276491LF + x * (0.090908975622383772LF + x * (0.076931338364411128LF + x *
        (0.066340130702143701LF + x * 0.065472083332626718LF))))));
}

// sin(x) = x + x^3 p(x^2), for |x| <= pi / 4
value sin_polynomial(value x) {
    return -0.16666666666666666LF + x * (0.0083333333333333315LF + x *
        (-0.00019841269841264941LF + x * (2.7557319219243677e-6LF + x *
        (-2.5052106199361819e-8LF + x *
        (1.6058526388142101e-10LF + x * -7.5863895547052151e-13LF)))));
}

// cos(x) = 1 + x^2 p(x^2), for |x| <= pi / 4
value cos_polynomial(value x) {
    return -0.5LF + x * (0.041666666666666637LF + x * (-0.0013888888888880567LF + x *
        (2.4801587293531266e-5LF + x * (-2.7557315510146373e-7LF + x *
        (2.0875877853611311e-9LF + x * -1.1367476269782768e-11LF)))));
}

// atan(x) = x + x^3 p(x^2), for |x| <= 1
value atan_polynomial(value x) {
    return -0.33333333333333331LF + x * (0.19999999999999554LF + x * (-0.14285714285648404LF + x *
        (0.11111111107234799LF + x * (-0.090909089695574027LF + x * (0.076923053546786552LF + x *
        (-0.066666364357776925LF + x * (0.058820749563712943LF + x * (-0.052612657357094542LF + x *
        (0.04752086773576656LF + x * (-0.04308119655330471LF + x * (0.038726402140426323LF + x *
        (-0.033750132001619734LF + x * (0.027567942297344678LF + x * (-0.020238706986393514LF + x *
        (0.012756172907694298LF + x * (-0.006575683344151699LF + x * (0.0026229778919060892LF + x *
        (-0.00075184725269738216LF + x *
        (0.0001368724853148122LF + x * -1.1832505417555692e-5LF)))))))))))))))))));
}

// erf(x) = x + x p(x^2), for |x| <= 1
value erf_polynomial(value x) {
    return 0.12837916709551259LF + x * (-0.37612638903183748LF + x * (0.11283791670954879LF + x *
        (-0.026866170645076792LF + x * (0.0052239776248180145LF + x * (-0.000854832698083379LF + x *
        (0.0001205533111164271LF + x * (-1.4925595266831182e-5LF + x *
        (1.6461000484121368e-6LF + x * (-1.6350312701054695e-7LF + x *
        (1.4659775274047436e-8LF + x *
        (-1.1372848856791674e-9LF + x * 5.9571761477489113e-11LF)))))))))));
}

// erfc(x) = exp(-p(x - 1) / 2), for 1 <= x <= ERF_LIMIT
value erfc_polynomial(value x) {
    return 3.6992110198664965LF + x * (5.2779350284695896LF + x * (1.686214512716655LF + x *
        (0.083122196098760745LF + x * (-0.020067650925269943LF + x * (0.0039558063972456653LF + x *
        (-0.0004746509423129305LF + x * (-5.2535981155138504e-5LF + x *
        (5.4271018545989542e-5LF + x * (-1.9134352498702364e-5LF + x *
        (4.0084153999015269e-6LF + x * (-1.7292944708678655e-7LF + x *
        (-2.8305941720851929e-7LF + x * (1.5692968610075956e-7LF + x *
        (-5.4296213491446515e-8LF + x * (1.4434534348072875e-8LF + x *
        (-3.1037604524317631e-9LF + x * (5.4672815945713078e-10LF + x *
        (-7.8619413708490418e-11LF + x * (9.1010664617068898e-12LF + x *
        (-8.2785355322884558e-13LF + x * (5.6956253696204323e-14LF + x *
        (-2.7841698464258804e-15LF + x *
        (8.6096802269960104e-17LF + x * -1.2651041177436986e-18LF)))))))))))))))))))))));
}

// exp(-x / 2) = p(x), for |x| <= ln(2)
value gaussian_polynomial(value x) {
    return 1.0LF + x * (-0.5LF + x * (0.12500000000000047LF + x * (-0.02083333333333335LF + x *
        (0.0026041666666553956LF + x * (-0.00026041666666623325LF + x *
        (2.1701388988726132e-5LF + x * (-1.5500992101881638e-6LF + x * (9.688080070270942e-8LF + x *
        (-5.3822735414486881e-9LF + x *
        (2.6985180981821171e-10LF + x * -1.2260830270724651e-11LF))))))))));
}

// normal_tail(x) = exp(-x^2 / 2) p((x - 4) / (x + 4)) / (x + 4), for 0 <= x <= GAUSS_LIMIT
value tail_polynomial(value x) {
    return 0.75528513041575152LF + x * (-0.60789664197189175LF + x * (0.38713740074221847LF + x *
        (-0.18652185795969464LF + x * (0.060396574890720478LF + x * (-0.0075401889655700117LF + x *
        (-0.0034796923626507288LF + x * (0.0016308184414288024LF + x *
        (0.00013334425800869904LF + x * (-0.00023109481350052746LF + x *
        (-1.9078886090167086e-6LF + x * (3.5144152063902649e-5LF + x *
        (7.1507812199131133e-7LF + x * (-5.9187858034962413e-6LF + x *
        (-6.2527225488453693e-7LF + x * (1.0195622472022695e-6LF + x *
        (2.6382607320762694e-7LF + x * (-1.5393169652019185e-7LF + x *
        (-7.6423747157410067e-8LF + x * (1.4328674152744372e-8LF + x *
        (1.3878599487194726e-8LF + x *
        (1.5250413409758432e-10LF + x * -9.334708030943062e-10LF)))))))))))))))))))));
}
#endif
