/*
 * The C interface of Hydrant's plugins. It is C99, and can be included from C++ and cgo.
 *
 * A plugin is a shared library that exports one function, hydrant_plugin_init, and links nothing of Hydrant's. It gets
 * a table of the host's functions, and returns tables of its own: one for each type that it provides. A type is a
 * firehose, which reads a source, or a format, which turns messages into columns.
 *
 * Calls
 *   Each of your functions gets a hydrant_call. Read its JSON request with get_*, write its JSON answer with set_*, and
 *   return a status. The call, and all that the host gave you through it, is valid until your function returns, and
 *   for one thread at a time.
 *
 * Failures
 *   Return host->fail(call, status, message). A host function that fails notes its own message, so return its status
 *   as it is. The first failure that a call has noted is its result whatever you return, so one that you overlook
 *   loses no record. No C++ exception and no longjmp may leave your functions.
 *
 * Memory
 *   Whoever made a buffer frees it. The host copies all that you give it before its function returns. Strings end in
 *   NUL and are UTF-8. In messages, logs, origins and fields, bytes that are not UTF-8 become U+FFFD; elsewhere they
 *   are a failure.
 *
 * Growth
 *   No signature, constant or member ever changes. A struct that starts with `size` may gain members at its end: set
 *   `size` to its sizeof, and zero what you do not use. The host takes the members that your struct lacks as zero, and
 *   ignores those that it does not know. JSON messages may gain keys, which a reader ignores.
 *
 * The process
 *   It is the host's. Do not print to standard output, exit, or handle signals. Several instances of a type may run at
 *   once on different threads, so keep their state out of globals. A signal may end a system call with EINTR.
 */

#ifndef HYDRANT_H
#define HYDRANT_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#define HYDRANT_EXPORTED __attribute__((visibility("default")))
#define HYDRANT_LIKE_PRINTF __attribute__((format(printf, 4, 5)))
#else
#define HYDRANT_EXPORTED
#define HYDRANT_LIKE_PRINTF
#endif

/* The version that hydrant_plugin_init is asked for. Growth does not change it. */
#define HYDRANT_VERSION 1

/* Makes a string of JSON that is written as it is: HYDRANT_JSON({"name": "orders"}). */
#define HYDRANT_JSON(...) #__VA_ARGS__

/* ---- Statuses: negative ones are failures, each named for what the host does about it. ---- */

typedef int32_t hydrant_status;

#define HYDRANT_OK 0
/* From fill: nothing more arrived in time. */
#define HYDRANT_IDLE 1
/* From fill: nothing more will ever come. */
#define HYDRANT_ENDED 2
/* From push: the record was taken, and it is time to return. */
#define HYDRANT_FULL 3
/* From deactivate: the firehose holds input, so fill is called until it returns HYDRANT_ENDED. */
#define HYDRANT_DRAIN 4
/* From get_*: the value is missing or null. */
#define HYDRANT_ABSENT 5

/* Going on would be wrong, and only a person can help. The host exits with status 1. */
#define HYDRANT_STOP (-1)
/* The config must change, as for a wrong password. Start the message with the key. The host exits with status 2. */
#define HYDRANT_CONFIG (-2)
/* It may pass, as an outage does. The host drops all since the last commit, closes, waits and connects again. */
#define HYDRANT_RETRY (-3)
/* Another host has taken the source, as the spool may report. The host exits with status 3. */
#define HYDRANT_FENCED (-4)
/* From feed, trim, reset or examples: the same as leaving the function out. */
#define HYDRANT_UNSUPPORTED (-5)

/* ---- What get_kind returns. ---- */

#define HYDRANT_KIND_ABSENT 0
#define HYDRANT_KIND_BOOLEAN 1
#define HYDRANT_KIND_NUMBER 2
#define HYDRANT_KIND_STRING 3
#define HYDRANT_KIND_ARRAY 4
#define HYDRANT_KIND_OBJECT 5

/* ---- The bits of hydrant_record.flags. ---- */

/* `position` is set. */
#define HYDRANT_RECORD_POSITION 1
/* `time` is set. */
#define HYDRANT_RECORD_TIME 2
/* It is one JSON object in UTF-8, whatever format and encoding the spec names. */
#define HYDRANT_RECORD_JSON 4
/* It is many records as whole lines, which the host splits on all cores. About 512 KiB is a good size. */
#define HYDRANT_RECORD_LINES 8

/* ---- What progress returns. ---- */

/* The host may commit here. */
#define HYDRANT_BOUNDARY 0
/* An upstream transaction is half handed over, so the host must not commit here. */
#define HYDRANT_MID_TRANSACTION 1
/* A boundary at which the source cannot go on until `committed` has run. */
#define HYDRANT_COMMIT_NOW 2

/* ---- The levels of log. ---- */

#define HYDRANT_LOG_ERROR 1
#define HYDRANT_LOG_WARN 2
#define HYDRANT_LOG_INFO 3
#define HYDRANT_LOG_DEBUG 4

/* ---- The kinds of metric. ---- */

/* The value replaces the last one. */
#define HYDRANT_GAUGE 0
/* The value is added to the total. End the name in _total. */
#define HYDRANT_COUNTER 1

/* ---- Arrow's C Data Interface, as its specification declares it. ---- */

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

#endif

/* ---- Handles and values. ---- */

/* One call from the host to the plugin. */
typedef struct hydrant_call hydrant_call;

/* One firehose's metrics and spool. Any thread may use it, until close returns or connect has failed. */
typedef struct hydrant_services hydrant_services;

/* Any bytes. They do not end in NUL. With a length of 0, `data` may be NULL. */
typedef struct hydrant_bytes {
    const void *data;
    size_t length;
} hydrant_bytes;

/* A record's side field, or a metric's label. */
typedef struct hydrant_field {
    const char *name;
    hydrant_bytes value;
} hydrant_field;

/* Bytes that the host parses with the spec's input format, and what is known about them. */
typedef struct hydrant_record {
    size_t size;
    /* Up to 1 GiB. An empty record is a record too. */
    hydrant_bytes bytes;
    /* Bits of HYDRANT_RECORD_*. */
    uint64_t flags;
    /* NULL, or where it came from, for messages and rejects: a file, a partition. Runs of one origin are faster. */
    const char *origin;
    /* Its place in its origin, for messages and rejects. For lines, the number of the first. */
    uint64_t position;
    /* When it reached the source, in epoch milliseconds: the field `source.time`. Without it, that is now. */
    int64_t time;
    /* NULL, or why it cannot be read. The host then keeps the bytes as a reject, and parses nothing. */
    const char *unreadable;
    /* Fields that are not in the bytes, such as a key. The host drops those that the spec does not read. */
    const hydrant_field *side;
    size_t side_count;
} hydrant_record;

/* Takes one entry of the spool, whose bytes are valid until it returns. Any status but HYDRANT_OK ends the reading. */
typedef hydrant_status (*hydrant_spool_reader)(void *context, uint64_t position, hydrant_bytes entry);

/* ---- The host's functions. The table lives as long as the process. ---- */

typedef struct hydrant_host {
    size_t size;

    /* Notes the call's failure, and returns `status`, which is negative. See also hydrant_failf. */
    hydrant_status (*fail)(hydrant_call *call, hydrant_status status, const char *message);

    /* Writes a line to the host's log, under the plugin's name. Any thread may call it, at any time. */
    void (*log)(uint32_t level, const char *plugin, const char *line);

    /*
     * Reading the request. `pointer` is a JSON Pointer (RFC 6901), such as "/config/path", "/config/hosts/0", or "" for
     * the whole. Within a key, write ~1 for / and ~0 for ~.
     *
     * A value that is missing or null gives HYDRANT_ABSENT and leaves `*out` as it was, so put your default there
     * first. A value of another kind or out of range is a failure: HYDRANT_CONFIG under "/config", else HYDRANT_STOP.
     */

    /* A HYDRANT_KIND_*. It never fails, so it can tell an older shape of a position from a newer one. */
    uint32_t (*get_kind)(hydrant_call *call, const char *pointer);
    /* A string that holds a NUL is a failure. Copy the string to keep it beyond the call. */
    hydrant_status (*get_string)(hydrant_call *call, const char *pointer, const char **out);
    hydrant_status (*get_int)(hydrant_call *call, const char *pointer, int64_t *out);
    hydrant_status (*get_uint)(hydrant_call *call, const char *pointer, uint64_t *out);
    hydrant_status (*get_double)(hydrant_call *call, const char *pointer, double *out);
    /* 1 or 0. */
    hydrant_status (*get_bool)(hydrant_call *call, const char *pointer, int32_t *out);
    /* How many items an array has, or how many keys an object. */
    hydrant_status (*get_count)(hydrant_call *call, const char *pointer, size_t *out);
    /* One key of an object. Past the last, it is absent. */
    hydrant_status (*get_key)(hydrant_call *call, const char *pointer, size_t index, const char **out);
    /* Any value, as JSON text. */
    hydrant_status (*get_json)(hydrant_call *call, const char *pointer, const char **out);
    /* In connect and open: 1 if the spec reads this top-level field, else 0. Other fields need not be made. */
    int32_t (*reads_field)(hydrant_call *call, const char *name);

    /*
     * Writing the answer. The objects on the way to `pointer` are made as needed. The key "-" adds an item to an array,
     * as in "/steps/-".
     */

    hydrant_status (*set_string)(hydrant_call *call, const char *pointer, const char *value);
    hydrant_status (*set_int)(hydrant_call *call, const char *pointer, int64_t value);
    hydrant_status (*set_uint)(hydrant_call *call, const char *pointer, uint64_t value);
    /* As an array of numbers, which is how the messages hold bytes. */
    hydrant_status (*set_bytes)(hydrant_call *call, const char *pointer, hydrant_bytes value);
    /* Any value, as JSON text, such as "true" or "null". */
    hydrant_status (*set_json)(hydrant_call *call, const char *pointer, const char *json);

    /* The text as a JSON string, with its quotes. NULL if it is not UTF-8, which is no failure of the call. */
    const char *(*quote)(hydrant_call *call, hydrant_bytes text);

    /*
     * In fill: hands a record over. HYDRANT_OK and HYDRANT_FULL both mean that it was taken, so the next commit must
     * cover it. After HYDRANT_FULL more records are still taken, such as the rest of a transaction.
     */
    hydrant_status (*push)(hydrant_call *call, const hydrant_record *record);

    /* Reports a HYDRANT_GAUGE or a HYDRANT_COUNTER. Name it in snake_case, and keep the labels' values few. */
    void (*metric)(hydrant_services *services, uint32_t kind, const char *name, const hydrant_field *labels,
                   size_t label_count, double value);

    /*
     * The spool is a durable log in the table's storage, for a source that cannot be read again. The type must require
     * "spool". Append input before you acknowledge it, read from the request's "/spoolFloor" after connect, and in
     * commit raise "/spoolFloor" past the entries that were handed over. Positions rise, with gaps. A sample may read
     * the spool and not append to it.
     *
     * After a failure, acknowledge nothing. The host makes it the result of the firehose's current or next call.
     */

    /* Stores up to 65,536 entries durably, all or none, at consecutive positions. `first` may be NULL. */
    hydrant_status (*spool_append)(hydrant_services *services, const hydrant_bytes *entries, size_t count,
                                   uint64_t *first);
    /* Gives `reader` each entry at or after `from`. Returns HYDRANT_OK at the end, or the status that stopped it. */
    hydrant_status (*spool_read)(hydrant_services *services, uint64_t from, hydrant_spool_reader reader, void *context);

    /*
     * In decode: hands records over, any number of times, each time with any columns. `schema` is of a struct ("+s")
     * with a child for each field, and `array` is of that type. `messages` has, for each of the `count` rows, the index
     * of the message that it came from, and never falls.
     *
     * The schema stays yours. The array is the host's, which releases it before this function returns, even on a
     * failure. So all of it may lie on your stack, with a `release` that only sets `release` to NULL. Columns that are
     * not valid, such as a string that is not UTF-8, stop the job.
     */
    hydrant_status (*columns)(hydrant_call *call, const struct ArrowSchema *schema, struct ArrowArray *array,
                              const uint32_t *messages, size_t count);
    /* In decode: makes a message a reject, which keeps its bytes and the reason. It must give no record. */
    hydrant_status (*reject)(hydrant_call *call, uint32_t message, const char *reason);

    /* In split: reads the unpacked file. `*count` is less than `length` only at its end. Small reads are cheap. */
    hydrant_status (*read_at)(hydrant_call *call, uint64_t offset, void *buffer, size_t length, size_t *count);
    /* In split: the file's length. Avoid it if you can: a pipe or a download is first read whole, to a file. */
    hydrant_status (*file_length)(hydrant_call *call, uint64_t *out);
    /*
     * In split, once: gives a message of up to 1 GiB that any instance can decode by itself, how many records it holds,
     * and the offset at which the next part starts. With no records, as for a header, the message is dropped.
     */
    hydrant_status (*part)(hydrant_call *call, hydrant_bytes message, uint64_t records, uint64_t end);
} hydrant_host;

/*
 * ---- The plugin's types. ----
 *
 * Each has an `info`, a JSON object:
 *
 *   name      What specs give as "type": lower-case letters, digits, -, _ and .
 *   schema    The JSON Schema of the config. Give it, and each key, a "description". Mark a secret with
 *             "writeOnly": true, and the host masks it everywhere. Before you see a config, the host fills in each
 *             "default", and enforces "type", "required", "enum", "minimum" and "maximum", through "properties",
 *             "additionalProperties" and "items".
 *   selfTest  Optional: a config for `hydrant plugins test`, with its placeholders, such as "${dir}" and "${name}".
 *   requires  Optional, for a firehose: a list that may hold "spool" and "exclusive-keys".
 *   files     Optional, for a format: what a message of a file is. "lines", the default: each line that is not blank,
 *             in UTF-8 and without its line break. "whole": the file. "split": each part that `split` cuts.
 *
 * Any function may be NULL unless it is said to be required. Each returns HYDRANT_OK or a failure unless it says more.
 */

/*
 * A source of records. The host stores their rows and the position from `commit` in one atomic step, and gives that
 * position to the next `connect`. One thread at a time calls an instance, and may stop calling for any length of time.
 */
typedef struct hydrant_firehose {
    size_t size;
    const char *info;

    /*
     * Checks what the schema cannot express. It runs before any other use of a config, and must not connect.
     *
     * Request  /config
     * Answer   /identity  What the positions refer to, such as a topic. The host refuses a checkpoint of another
     *                     identity. It is stored in the table, so it must hold no secret.
     *          /finite    true if the source ends by itself.
     */
    hydrant_status (*check)(hydrant_call *call);

    /*
     * Required. Opens the source at the stored position, and sets `*self`, which the functions below get. If that
     * position is corrupt, or the source no longer has it, fail: a fresh start would lose or repeat records. If you
     * return a failure, `close` is not called.
     *
     * Request  /config
     *          /checkpoint/KEY  Each stored position. A first run has none.
     *          /mode            "run". Under any other mode, acknowledge, create and announce nothing.
     *          /spoolFloor      The first entry of the spool that is still needed.
     *          /type, /table, /source, /epoch, /commitPeriodMillis, /fields
     *          /peers           How many other jobs of this process have a source of this type.
     *          /siblings/N      The table's other sources of this type and identity: {source, checkpoint, holds}.
     */
    hydrant_status (*connect)(hydrant_call *call, hydrant_services *services, void **self);

    /*
     * Required. Pushes the records that are there, until push returns HYDRANT_FULL. If there are none, it waits for the
     * first, but never past the timeout, which is often 0. With or without records, it returns one of:
     *
     *   HYDRANT_OK     More may be there at once. HYDRANT_FULL means the same.
     *   HYDRANT_IDLE   Nothing more arrived in time. An outage is not this, but HYDRANT_RETRY.
     *   HYDRANT_ENDED  Nothing more will ever come. It is not called again.
     */
    hydrant_status (*fill)(hydrant_call *call, void *self, uint32_t timeout_millis);

    /*
     * Where the source stands after a fill. Without it, that is always HYDRANT_BOUNDARY. The host can commit only
     * between fills, so end a fill at a boundary whenever you can.
     */
    uint32_t (*progress)(void *self);

    /*
     * Required. Gives the position after every record that was pushed. It is called straight after connect, and then
     * only at boundaries. It must acknowledge nothing, for the rows are not stored yet.
     *
     * Answer   /changes/KEY  A position, which is any JSON value and no secret. null removes the key, and a key that
     *                        is left out keeps its position.
     *          /spoolFloor   The first entry of the spool that is still needed.
     *          /holds        Under "exclusive-keys": a list of all the keys that this source holds from now on.
     */
    hydrant_status (*commit)(hydrant_call *call, void *self);

    /*
     * Says that a commit is in the table: once for each, in their order. This is the place to acknowledge. It is only
     * advice, for after a crash it never comes, and a failure is logged as a warning.
     *
     * Request  That commit's answer. More may have been pushed since.
     */
    hydrant_status (*committed)(hydrant_call *call, void *self);

    /*
     * The host is stopping, so take no new input. After HYDRANT_OK, as without the function, the host ends the stream
     * at the next boundary. A firehose that holds input returns HYDRANT_DRAIN.
     */
    hydrant_status (*deactivate)(hydrant_call *call, void *self);

    /* Joins the instance's threads and frees it. It is the last call, and comes after a failure too. */
    hydrant_status (*close)(hydrant_call *call, void *self);

    /*
     * For `hydrant plugins test`: adds records to the source's end, as its real producer would, and makes the source
     * first if need be. A firehose may be reading it meanwhile. A source that makes its own records leaves this out.
     *
     * Request  /config
     */
    hydrant_status (*feed)(hydrant_call *call, const hydrant_bytes *records, size_t count);

    /*
     * For `hydrant plugins test`: makes the source drop all but its last record, as its retention would.
     *
     * Request  /config
     */
    hydrant_status (*trim)(hydrant_call *call);

    /*
     * Plans `hydrant reset`, and changes nothing. Without it, the host forgets the whole checkpoint, or applies --to as
     * a JSON object of changes. A type that requires the spool cannot be reset without it. `services` can read the
     * spool until it returns.
     *
     * Request  /argument/source        As connect's request, without a config.
     *          /argument/to            The text of --to, whose meaning is yours.
     *          /argument/keepUnstored  Whether to keep input that was acknowledged and is not stored. If there is some
     *                                  and this is absent, fail with HYDRANT_CONFIG and ask for --unstored.
     * Answer   /steps/-                A sentence for the user.
     *          /changes/KEY            As in commit.
     *          /spoolEntries/-         Bytes to append to the spool.
     */
    hydrant_status (*reset)(hydrant_call *call, hydrant_services *services);
} hydrant_firehose;

/* An inputFormat. The host opens an instance for each of its workers, and each sees any of the messages. */
typedef struct hydrant_format {
    size_t size;
    const char *info;

    /*
     * Makes an instance, and sets `*self`, which is otherwise NULL. `hydrant check` does that too, so it must not use
     * the network. If you return a failure, `close` is not called.
     *
     * Request  /config  The keys of inputFormat, less the host's: type, flattenSpec, binaryAsString and encoding.
     *          /fields  The top-level fields that the spec reads, or "*" for all. See reads_field.
     *          /type, and /flattened for those fields that a flattenSpec reaches into.
     */
    hydrant_status (*open)(hydrant_call *call, void **self);

    /*
     * Required. Gives each message's records to `columns`, in the messages' order, or gives the message to `reject`.
     * What a message gives must not depend on the others. After HYDRANT_RETRY the same messages come again, and any
     * other failure stops the job. `are_parts` is 1 if `split` made the messages, and 0 if they are lines, whole files
     * or a source's records.
     */
    hydrant_status (*decode)(hydrant_call *call, void *self, const hydrant_bytes *messages, size_t count,
                             int32_t are_parts);

    /*
     * Required if `files` is "split". Reads the part that starts at `offset` with `read_at`, and gives it to `part`.
     *
     * An instance that splits sees only one file, and decodes nothing. The first call is at 0. Each later one is at the
     * end of a part, though perhaps of one that an earlier run cut, and the bytes before it may be gone. So keep a
     * header's facts in `self`. There is at least one byte at the offset. A failure stops the job, unless the file is
     * still being written.
     */
    hydrant_status (*split)(hydrant_call *call, void *self, uint64_t offset);

    /* Frees the instance. */
    void (*close)(void *self);

    /*
     * For `hydrant plugins test`: gives good messages under selfTest's config. For "split", each is a whole file.
     *
     * Answer   /-  One message, through set_bytes.
     */
    hydrant_status (*examples)(hydrant_call *call);
} hydrant_format;

/* What a library provides. It, and all that it points to, must live as long as the process. */
typedef struct hydrant_plugin {
    size_t size;
    /* Names the installed file and the plugin in the log. */
    const char *name;
    /* Such as "1.2.0". */
    const char *version;
    /* Each is NULL, or a list that ends in NULL. */
    const hydrant_firehose *const *firehoses;
    const hydrant_format *const *formats;
} hydrant_plugin;

/*
 * The one function that a plugin defines and exports. It is called once, before any other. Keep `host`, and return the
 * plugin, or NULL unless hydrant_is_compatible. It also runs when a library is only listed, so it must not connect.
 */
HYDRANT_EXPORTED const hydrant_plugin *hydrant_plugin_init(uint32_t version, const hydrant_host *host);

/* ---- Helpers, which are compiled into the plugin. ---- */

/* Whether the host speaks this header's version, and has all of its functions. */
static inline int hydrant_is_compatible(uint32_t version, const hydrant_host *host) {
    return version == HYDRANT_VERSION && host->size >= sizeof(hydrant_host);
}

/* host->fail with a message as for printf, which is cut at 2 KiB. */
HYDRANT_LIKE_PRINTF
static inline hydrant_status hydrant_failf(const hydrant_host *host, hydrant_call *call, hydrant_status status,
                                           const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return host->fail(call, status, message);
}

#ifdef __cplusplus
}
#endif

#endif
