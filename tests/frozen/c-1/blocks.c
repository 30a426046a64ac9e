/*
 * A file is a byte that is added to every id, and then blocks: a count, and that many ids of one byte. A part is that
 * first byte and a block's ids. A block that holds the id 255 is a reject.
 */

#include <stdlib.h>
#include <string.h>

#include "hydrant.h"

#define MAX_IDS 255
#define NOON 1714996800000

extern const hydrant_host *host;

// clang-format off
static const char INFO[] = HYDRANT_JSON({
    "name": "blocks",
    "files": "split",
    "schema": {"description": "Blocks of ids.", "type": "object"},
    "selfTest": {}
});
// clang-format on

typedef struct {
    unsigned char base;
} format;

static hydrant_status open_format(hydrant_call *call, void **self) {
    *self = calloc(1, sizeof(format));
    return *self ? HYDRANT_OK : host->fail(call, HYDRANT_STOP, "out of memory");
}

static hydrant_status split(hydrant_call *call, void *self, uint64_t offset) {
    format *it = self;
    unsigned char part[1 + MAX_IDS], count = 0;
    size_t read;
    uint64_t length = 0;
    if (offset == 0) {
        host->read_at(call, 0, &it->base, 1, &read);
        return host->part(call, (hydrant_bytes){NULL, 0}, 0, 1);
    }
    host->read_at(call, offset, &count, 1, &read);
    hydrant_status status = host->read_at(call, offset + 1, part + 1, count, &read);
    if (status < 0)
        return status;
    if (read < count) {
        host->file_length(call, &length);
        return hydrant_failf(host, call, HYDRANT_STOP, "its %llu bytes end in a block", (unsigned long long)length);
    }
    part[0] = it->base;
    return host->part(call, (hydrant_bytes){part, 1u + count}, count, offset + 1 + count);
}

static void release_schema(struct ArrowSchema *schema) {
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array) {
    ++*(int *)array->private_data;
    array->release = NULL;
}

static hydrant_status decode_part(hydrant_call *call, const unsigned char *part, int64_t rows, uint32_t index) {
    int64_t times[MAX_IDS], ids[MAX_IDS];
    uint32_t messages[MAX_IDS];
    int releases = 0;
    for (int64_t row = 0; row < rows; row++) {
        times[row] = NOON;
        ids[row] = part[0] + part[1 + row];
        messages[row] = index;
    }
    struct ArrowSchema time_field = {.format = "tsm:UTC", .name = "time", .release = release_schema},
                       id_field = {.format = "l", .name = "id", .release = release_schema};
    struct ArrowSchema *fields[] = {&time_field, &id_field};
    struct ArrowSchema schema = {.format = "+s", .n_children = 2, .children = fields, .release = release_schema};
    const void *time_buffers[] = {NULL, times}, *id_buffers[] = {NULL, ids}, *no_nulls[] = {NULL};
    struct ArrowArray time_column = {rows, 0, 0, 2, 0, time_buffers, NULL, NULL, release_array, &releases},
                      id_column = {rows, 0, 0, 2, 0, id_buffers, NULL, NULL, release_array, &releases};
    struct ArrowArray *columns[] = {&time_column, &id_column};
    struct ArrowArray array = {rows, 0, 0, 1, 2, no_nulls, columns, NULL, release_array, &releases};
    hydrant_status status = host->columns(call, &schema, &array, messages, (size_t)rows);
    return releases == 1 && !array.release ? status : host->fail(call, HYDRANT_STOP, "the array was not released once");
}

static hydrant_status decode(hydrant_call *call, void *self, const hydrant_bytes *messages, size_t count,
                             int32_t are_parts) {
    hydrant_status status = HYDRANT_OK;
    (void)self;
    for (uint32_t index = 0; status == HYDRANT_OK && index < count; index++) {
        const unsigned char *part = messages[index].data;
        size_t length = messages[index].length;
        if (!are_parts || length < 1 || length > 1 + MAX_IDS)
            status = host->reject(call, index, "it is no part of a file");
        else if (memchr(part + 1, 255, length - 1))
            status = host->reject(call, index, "it holds 255");
        else
            status = decode_part(call, part, (int64_t)length - 1, index);
    }
    return status;
}

static hydrant_status examples(hydrant_call *call) {
    return host->set_bytes(call, "/-", (hydrant_bytes){"\x64\x02\x00\x01\x01\x02", 6});
}

const hydrant_format blocks = {sizeof blocks, INFO, open_format, decode, split, free, examples};
