#include "tracker.h"

void frame(const grey *pixels, int height, int width, const float *params, real *out)
{
    analyse(pixels, height, width, params[0], out);
}
