#include "engine/base/waiting.h"

#include <stddef.h>

static _Thread_local struct cancel_token *adopted;

struct cancel_token *cancel_token_adopt(struct cancel_token *cancel_token)
{
    struct cancel_token *earlier = adopted;
    adopted = cancel_token;
    return earlier;
}

bool cancel_is_requested(void)
{
    return adopted && adopted->is_cancelled(adopted);
}
