/* Reads a SQLite table in the order of its rowids. This file describes the type and reads its config. */

#include "sqlite.h"

const hydrant_host *host;

// clang-format off
static const char INFO[] = HYDRANT_JSON({
    "name": "sqlite",
    "schema": {
        "description": "Reads the rows that are appended to a SQLite table.",
        "type": "object",
        "required": ["path", "table"],
        "properties": {
            "path": {"type": "string", "description": "The database file, which is only read."},
            "table": {"type": "string", "description": "The table. It must have rowids, and they must rise."},
            "column": {
                "type": "string",
                "description": "The column that holds each record. Without it, a record is the row as a JSON object."
            },
            "follow": {"type": "boolean", "default": false, "description": "Wait for more rows at the end."},
            "allowGaps": {
                "type": "boolean", "default": false,
                "description": "Pass over missing rowids. Otherwise one counts as a row that was deleted unread."
            },
            "lockTimeoutMillis": {
                "type": "integer", "default": 5000, "minimum": 0, "maximum": 20000,
                "description": "How long a writer may hold the lock before that counts as an outage."
            }
        }
    },
    "selfTest": {"path": "${dir}/test.db", "table": "a \"quoted\" name", "column": "record", "follow": true}
});
// clang-format on

config config_of(hydrant_call *call) {
    config read = {.path = "", .table = ""};
    host->get_string(call, "/config/path", &read.path);
    host->get_string(call, "/config/table", &read.table);
    host->get_string(call, "/config/column", &read.column);
    host->get_bool(call, "/config/follow", &read.follow);
    host->get_bool(call, "/config/allowGaps", &read.allow_gaps);
    host->get_int(call, "/config/lockTimeoutMillis", &read.lock_timeout_millis);
    return read;
}

hydrant_status database_failure(hydrant_call *call, sqlite3 *database, hydrant_status otherwise, const char *place) {
    int code = sqlite3_errcode(database);
    /* A reader gets READONLY while a journal waits for a writer to recover it. */
    bool may_pass = code == SQLITE_BUSY || code == SQLITE_LOCKED || code == SQLITE_PROTOCOL || code == SQLITE_IOERR ||
                    code == SQLITE_READONLY;
    return hydrant_failf(host, call, may_pass ? HYDRANT_RETRY : otherwise, "%s: %s", place, sqlite3_errmsg(database));
}

hydrant_status open_database(hydrant_call *call, const config *given, int flags, sqlite3 **database) {
    if (sqlite3_open_v2(given->path, database, flags, NULL) != SQLITE_OK)
        return database_failure(call, *database, HYDRANT_CONFIG, "path");
    sqlite3_busy_timeout(*database, (int)given->lock_timeout_millis);
    return HYDRANT_OK;
}

static hydrant_status check(hydrant_call *call) {
    config given = config_of(call);
    /* SQLite takes an empty path for a temporary database. */
    if (!*given.path)
        return host->fail(call, HYDRANT_CONFIG, "path: it is empty");
    char *identity = sqlite3_mprintf("%s in %s", given.table, given.path);
    host->set_string(call, "/identity", identity);
    sqlite3_free(identity);
    return host->set_json(call, "/finite", given.follow ? "false" : "true");
}

const hydrant_plugin *hydrant_plugin_init(uint32_t version, const hydrant_host *given) {
    static const hydrant_firehose type = {
        .size = sizeof type,
        .info = INFO,
        .check = check,
        .connect = firehose_connect,
        .fill = firehose_fill,
        .commit = firehose_commit,
        .close = firehose_close,
        .feed = kit_feed,
        .trim = kit_trim,
    };
    static const hydrant_firehose *const firehoses[] = {&type, NULL};
    static const hydrant_plugin plugin = {
        .size = sizeof plugin,
        .name = "sqlite-firehose",
        .version = "0.1.0",
        .firehoses = firehoses,
    };
    host = given;
    return hydrant_is_compatible(version, host) ? &plugin : NULL;
}
