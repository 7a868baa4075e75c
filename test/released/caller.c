#include "gained.h"

#include <stdio.h>
#include <string.h>

int main(void) {
    float a[] = {1, -1, 2}, b[] = {3}, c[2], d[1];
    const int64_t everyOther[] = {2};
    tileroll_tensor x[] = {{a, TILEROLL_F32, 1, {2}, everyOther}, {b, TILEROLL_F32, 1, {1}, NULL}};
    tileroll_tensor y[] = {{.data = c}, {.data = d}};

    gained_arguments arguments = gained_defaults();
    arguments.items = 2;
    arguments.x = x;
    arguments.y = y;
    if (gained_describe_outputs(&arguments) != TILEROLL_SUCCESS || y[0].type != TILEROLL_F32 || y[0].rank != 1 ||
        y[0].shape[0] != 2 || y[0].strides != NULL || gained_run(&arguments, NULL) != TILEROLL_SUCCESS)
        return 1;
    printf("%g %g %g\n", c[0], c[1], d[0]);

    gained_plan* plan;
    arguments.gain = 5;
    if (gained_create(&arguments, NULL, &plan) != TILEROLL_SUCCESS)
        return 2;
    gained_set_gain(plan, 10);
    if (gained_launch(plan, NULL) == TILEROLL_DEVICE_FAILED)
        return 3;
    gained_destroy(plan);
    printf("%g %g %g\n", c[0], c[1], d[0]);

    x[1].type = TILEROLL_I32;
    if (gained_run(&arguments, NULL) == TILEROLL_BAD_INPUT && strlen(gained_error()) > 0)
        puts("refused");
    return 0;
}
