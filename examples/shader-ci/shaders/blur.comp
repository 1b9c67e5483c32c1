#version 450
// A three-tap blur. Each workgroup stages its stretch of the signal, and one sample either side.
layout(local_size_x = 64) in;

layout(binding = 0) readonly buffer Signal { float signal[]; };
layout(binding = 1) writeonly buffer Blurred { float blurred[]; };
layout(push_constant) uniform Arguments { int count; vec3 taps; };

shared float tile[gl_WorkGroupSize.x + 2];

void main() {
    int i = int(gl_GlobalInvocationID.x);
    uint lane = gl_LocalInvocationID.x;
    int first = i - int(lane) - 1;

    for (uint n = lane; n < tile.length(); n += gl_WorkGroupSize.x) {
        tile[n] = signal[clamp(first + int(n), 0, count - 1)];
    }
    barrier();

    if (i < count) blurred[i] = dot(taps, vec3(tile[lane], tile[lane + 1], tile[lane + 2]));
}
