/* A plugin on version 1 of the C interface as it was released. Its three types use every function of the header. */

#include "hydrant.h"

const hydrant_host *host;

extern const hydrant_firehose spooled, lines;
extern const hydrant_format blocks;

const hydrant_plugin *hydrant_plugin_init(uint32_t version, const hydrant_host *given) {
    static const hydrant_firehose *const firehoses[] = {&spooled, &lines, NULL};
    static const hydrant_format *const formats[] = {&blocks, NULL};
    static const hydrant_plugin plugin = {sizeof plugin, "frozen-c", "1.0.0", firehoses, formats};
    host = given;
    return hydrant_is_compatible(version, host) ? &plugin : NULL;
}
