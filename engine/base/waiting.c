#include "engine/base/waiting.h"

#include <stddef.h>

static _Thread_local struct patience *adopted;

struct patience *patience_adopt(struct patience *patience)
{
    struct patience *earlier = adopted;
    adopted = patience;
    return earlier;
}

bool patience_is_over(void)
{
    return adopted && adopted->is_over(adopted);
}
