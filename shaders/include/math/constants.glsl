// Written by tools/math_constants.py. The polynomials are Chebyshev fits.
// clang-format off

#if VALUE == F32
const value PI = 3.14159274;
const value SQRT_HALF = 0.707106769;
const value2 LOG2_E = value2(1.44269502, 1.92596303e-8);
const value2 LOG10_E = value2(0.434294492, -1.010305e-8);
// Pieces so short that their products with an exponent or a count of turns are exact.
const value2 LN_2 = value2(0.693145752, 1.42860677e-6);
const value4 QUARTER_TURN = value4(1.57080078, -4.45358455e-6, -8.70613803e-10, 6.22337197e-14);
const value FEW_QUARTER_TURNS = 4096;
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

// erfc(x) = exp(-x^2) p((x - 3) / (x + 3)) / (x + 3), for 0 <= x <= 28
value erfc_polynomial(value x) {
    return 1.07400692 + x * (-0.883394778 + x * (0.590226948 + x * (-0.310460627 + x *
        (0.119545273 + x * (-0.0268594846 + x * (-0.00129036175 + x * (0.00308487029 + x *
        (-0.000401707191 + x * -0.000282871217))))))));
}
#endif

#if VALUE == F64
const value PI = 3.1415926535897931LF;
const value SQRT_HALF = 0.70710678118654757LF;
const value2 LOG2_E = value2(1.4426950408889634LF, 2.0355273740931033e-17LF);
const value2 LOG10_E = value2(0.43429448190325182LF, 1.0983196502167651e-17LF);
// Pieces so short that their products with an exponent or a count of turns are exact.
const value2 LN_2 = value2(0.69314718055989033LF, 5.4979230187083712e-14LF);
const value4 QUARTER_TURN = value4(1.5707963267950618LF, -1.6513995372428237e-13LF,
        1.6446256936329194e-26LF, -4.9359512152810447e-39LF);
const value FEW_QUARTER_TURNS = 4096;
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

// erfc(x) = exp(-x^2) p((x - 3) / (x + 3)) / (x + 3), for 0 <= x <= 28
value erfc_polynomial(value x) {
    return 1.0740069070883398LF + x * (-0.88339445316988374LF + x * (0.59022835710410015LF + x *
        (-0.31046726190055213LF + x * (0.11952776128739828LF + x * (-0.026827234624960974LF + x *
        (-0.0012124166299148505LF + x * (0.0030340620080244931LF + x *
        (-0.00054830965742490149LF + x * (-0.00027677789785317215LF + x *
        (0.00010756123658039004LF + x * (3.0398383997775376e-5LF + x *
        (-1.746944994858203e-5LF + x * (-4.749747295342733e-6LF + x * (2.7622450411862412e-6LF + x *
        (9.9940274831574861e-7LF + x * (-4.0237432479110906e-7LF + x *
        (-2.3303502945222668e-7LF + x * (4.0041847444327494e-8LF + x *
        (4.8687755971944238e-8LF + x * (2.4714575140865844e-9LF + x *
        (-6.3415367163092929e-9LF + x * -1.5977365577824217e-9LF)))))))))))))))))))));
}
#endif
