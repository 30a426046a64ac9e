/*
 * A Hydrant format, for lines such as `1767225600000|hall|21`: a time, a sensor and a value. hydrant.h explains each
 * function, and the optional ones.
 */

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <hydrant.h>

/* The rows that are handed over at once. */
#define MAX_ROWS 1024
#define MAX_SENSOR_BYTES 64
/* So many digits always fit in 64 bits. */
#define MAX_DIGITS 18
#define COLUMNS 3

static const hydrant_host *host;

// clang-format off
static const char INFO[] = HYDRANT_JSON({
    "name": "template",
    "files": "lines",
    "schema": {
        "description": "Lines that hold a time, a sensor and a value.",
        "type": "object",
        "properties": {
            "separator": {"type": "string", "default": "|", "description": "The character between the three."}
        }
    },
    "selfTest": {}
});
// clang-format on

/* One instance, with the rows that it has not handed over, in Arrow's layout. */
typedef struct {
    char separator;
    size_t rows;
    uint32_t messages[MAX_ROWS];
    int64_t times[MAX_ROWS];
    int64_t values[MAX_ROWS];
    /* Row N's sensor lies in `sensors` from offset N up to offset N + 1. */
    int32_t sensor_offsets[MAX_ROWS + 1];
    char sensors[MAX_ROWS * MAX_SENSOR_BYTES];
} format;

static hydrant_status open_format(hydrant_call *call, void **self) {
    const char *separator = "";
    host->get_string(call, "/config/separator", &separator);
    if (strlen(separator) != 1)
        return host->fail(call, HYDRANT_CONFIG, "separator: it must be one ASCII character");
    format *it = calloc(1, sizeof *it);
    if (!it)
        return host->fail(call, HYDRANT_STOP, "out of memory");
    it->separator = *separator;
    *self = it;
    return HYDRANT_OK;
}

static bool parse_integer(const char *start, const char *end, int64_t *out) {
    bool is_negative = start < end && *start == '-';
    start += is_negative;
    if (start == end || end - start > MAX_DIGITS)
        return false;
    for (*out = 0; start < end; start++) {
        if (*start < '0' || *start > '9')
            return false;
        *out = *out * 10 + (is_negative ? '0' - *start : *start - '0');
    }
    return true;
}

/* Adds a line's row, or returns why it has none. A message does not end in NUL, and may hold any bytes. */
static const char *add_row(format *it, hydrant_bytes line, uint32_t index) {
    const char *start = line.data, *end = start + line.length;
    const char *first = memchr(start, it->separator, line.length);
    const char *second = first ? memchr(first + 1, it->separator, (size_t)(end - first - 1)) : NULL;
    if (!second)
        return "it does not have three parts";
    if (!parse_integer(start, first, &it->times[it->rows]) || !parse_integer(second + 1, end, &it->values[it->rows]))
        return "its time or its value is no integer";
    size_t length = (size_t)(second - first - 1);
    if (length > MAX_SENSOR_BYTES)
        return "its sensor's name is too long";
    /* A string column that is not UTF-8 would stop the job. */
    for (const char *letter = first + 1; letter < second; letter++)
        if ((unsigned char)*letter > 127)
            return "its sensor's name is not ASCII";
    memcpy(it->sensors + it->sensor_offsets[it->rows], first + 1, length);
    it->sensor_offsets[it->rows + 1] = it->sensor_offsets[it->rows] + (int32_t)length;
    it->messages[it->rows++] = index;
    return NULL;
}

/* The host is done with the columns when it returns, so there is nothing to free. */
static void release_schema(struct ArrowSchema *schema) {
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array) {
    array->release = NULL;
}

static hydrant_status hand_over(hydrant_call *call, format *it) {
    int64_t rows = (int64_t)it->rows;
    it->rows = 0;
    /* "l" is int64 and "u" is a string. The first buffer marks the nulls, and is NULL if there are none. */
    struct ArrowSchema fields[COLUMNS] = {
        {.format = "l", .name = "time", .release = release_schema},
        {.format = "u", .name = "sensor", .release = release_schema},
        {.format = "l", .name = "value", .release = release_schema},
    };
    const void *times[] = {NULL, it->times}, *sensors[] = {NULL, it->sensor_offsets, it->sensors},
               *values[] = {NULL, it->values}, *no_nulls[] = {NULL};
    struct ArrowArray columns[COLUMNS] = {
        {.length = rows, .n_buffers = 2, .buffers = times, .release = release_array},
        {.length = rows, .n_buffers = 3, .buffers = sensors, .release = release_array},
        {.length = rows, .n_buffers = 2, .buffers = values, .release = release_array},
    };
    struct ArrowSchema *field_list[] = {&fields[0], &fields[1], &fields[2]};
    struct ArrowArray *column_list[] = {&columns[0], &columns[1], &columns[2]};
    struct ArrowSchema schema = {
        .format = "+s",
        .n_children = COLUMNS,
        .children = field_list,
        .release = release_schema,
    };
    struct ArrowArray array = {
        .length = rows,
        .n_buffers = 1,
        .buffers = no_nulls,
        .n_children = COLUMNS,
        .children = column_list,
        .release = release_array,
    };
    return host->columns(call, &schema, &array, it->messages, (size_t)rows);
}

static hydrant_status decode(hydrant_call *call, void *self, const hydrant_bytes *messages, size_t count,
                             int32_t are_parts) {
    format *it = self;
    hydrant_status status = HYDRANT_OK;
    (void)are_parts;
    for (uint32_t index = 0; status == HYDRANT_OK && index < count; index++) {
        const char *problem = add_row(it, messages[index], index);
        if (problem)
            status = host->reject(call, index, problem);
        else if (it->rows == MAX_ROWS)
            status = hand_over(call, it);
    }
    return status == HYDRANT_OK && it->rows > 0 ? hand_over(call, it) : status;
}

/* For `hydrant plugins test`. */
static hydrant_status examples(hydrant_call *call) {
    static const char *const lines[] = {"1767225600000|hall|21", "1767225660000|cellar|-3", NULL};
    for (const char *const *line = lines; *line; line++)
        host->set_bytes(call, "/-", (hydrant_bytes){*line, strlen(*line)});
    return HYDRANT_OK;
}

const hydrant_plugin *hydrant_plugin_init(uint32_t version, const hydrant_host *given) {
    static const hydrant_format type = {
        .size = sizeof type,
        .info = INFO,
        .open = open_format,
        .decode = decode,
        .close = free,
        .examples = examples,
    };
    static const hydrant_format *const formats[] = {&type, NULL};
    static const hydrant_plugin plugin = {
        .size = sizeof plugin,
        .name = "template-format",
        .version = "0.1.0",
        .formats = formats,
    };
    host = given;
    return hydrant_is_compatible(version, host) ? &plugin : NULL;
}
