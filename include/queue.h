/* First in, first out: any struct with `first` and `last`, of items linked through `next`. */
#pragma once

#include <stddef.h>

#define queue_push(queue, item)                                                                    \
    do {                                                                                           \
        __auto_type pushed_to = (queue);                                                           \
        __auto_type pushed = (item);                                                               \
        pushed->next = NULL;                                                                       \
        *(pushed_to->first ? &pushed_to->last->next : &pushed_to->first) = pushed;                 \
        pushed_to->last = pushed;                                                                  \
    } while (0)

/* NULL if it is empty. */
#define queue_pop(queue)                                                                           \
    ({                                                                                             \
        __auto_type popped_from = (queue);                                                         \
        __auto_type popped = popped_from->first;                                                   \
        if (popped)                                                                                \
            popped_from->first = popped->next;                                                     \
        popped;                                                                                    \
    })
