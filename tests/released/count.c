void frame(const float *pixels, int height, int width, const float *params, float *out) {
    for (int i = 0; i < height * width; i++) out[0] += pixels[i] > params[0];
}
