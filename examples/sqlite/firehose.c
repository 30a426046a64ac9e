/*
 * Reads the rows after the stored position.
 *
 * SQLite has one writer at a time, so rows appear in the order of their rowids. But a rowid does not always keep its
 * meaning: without AUTOINCREMENT the highest ones are used again once their rows are deleted, VACUUM may renumber a
 * table that has no INTEGER PRIMARY KEY, and a table can be dropped and made anew. So the position also holds a
 * checksum of the last row. Each query starts at that row, and goes on only if it is still the same.
 */

#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "sqlite.h"

/* SQLite cannot announce another process's writes, so an idle firehose looks again this often. */
#define POLL_MILLIS 20

typedef struct {
    int64_t rowid;
    /* How many columns the checksum covers. It is 0 in a position that was set by hand, which is taken on trust. */
    int64_t columns;
    uint64_t checksum;
} position;

typedef struct {
    sqlite3 *database;
    sqlite3_stmt *query;
    /* Its table and column are our own copies, and its path is not kept. */
    config given;
    bool has_position;
    position last;
    /* When the database was first found locked, or -1. */
    int64_t locked_since;
} firehose;

static int64_t now_millis(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static hydrant_status read_position(hydrant_call *call, firehose *it) {
    it->has_position = host->get_kind(call, "/checkpoint/last") != HYDRANT_KIND_ABSENT;
    if (!it->has_position)
        return HYDRANT_OK;
    host->get_int(call, "/checkpoint/last/columns", &it->last.columns);
    host->get_uint(call, "/checkpoint/last/checksum", &it->last.checksum);
    hydrant_status status = host->get_int(call, "/checkpoint/last/rowid", &it->last.rowid);
    return status == HYDRANT_ABSENT ? host->fail(call, HYDRANT_STOP, "the stored position has no rowid") : status;
}

static hydrant_status prepare_query(hydrant_call *call, firehose *it) {
    /* %w doubles the quotes in a name, so that it stays a name. */
    char *sql = sqlite3_mprintf("SELECT _rowid_, * FROM \"%w\" WHERE _rowid_ >= ? ORDER BY _rowid_", it->given.table);
    int code = sqlite3_prepare_v2(it->database, sql, -1, &it->query, NULL);
    sqlite3_free(sql);
    if (code != SQLITE_OK)
        return database_failure(call, it->database, HYDRANT_CONFIG, code == SQLITE_ERROR ? "table" : "path");
    if (row_find_column(it->query, "_rowid_"))
        return host->fail(call, HYDRANT_CONFIG, "table: its column _rowid_ hides the rowid");
    return HYDRANT_OK;
}

hydrant_status firehose_connect(hydrant_call *call, hydrant_services *services, void **self) {
    (void)services;
    config given = config_of(call);
    firehose *it = malloc(sizeof *it);
    if (!it)
        return host->fail(call, HYDRANT_STOP, "out of memory");
    *it = (firehose){.given = given, .locked_since = -1};
    it->given.path = NULL;
    it->given.table = strdup(given.table);
    it->given.column = given.column ? strdup(given.column) : NULL;

    hydrant_status status = read_position(call, it);
    if (!it->given.table || (given.column && !it->given.column))
        status = host->fail(call, HYDRANT_STOP, "out of memory");
    if (status == HYDRANT_OK)
        status = open_database(call, &given, SQLITE_OPEN_READONLY, &it->database);
    if (status == HYDRANT_OK)
        status = prepare_query(call, it);
    if (status != HYDRANT_OK) {
        firehose_close(call, it);
        return status;
    }
    /* From now on, fill does the waiting, within its own timeout. */
    sqlite3_busy_timeout(it->database, 0);
    *self = it;
    return HYDRANT_OK;
}

/* Whether AUTOINCREMENT promises that no rowid up to the position will be used again. */
static bool rowids_are_spent(const firehose *it) {
    const char *sql = "SELECT 1 FROM sqlite_sequence WHERE name = ? COLLATE NOCASE AND seq >= ?";
    sqlite3_stmt *query = NULL;
    bool found = sqlite3_prepare_v2(it->database, sql, -1, &query, NULL) == SQLITE_OK &&
                 sqlite3_bind_text(query, 1, it->given.table, -1, SQLITE_STATIC) == SQLITE_OK &&
                 sqlite3_bind_int64(query, 2, it->last.rowid) == SQLITE_OK && sqlite3_step(query) == SQLITE_ROW;
    sqlite3_finalize(query);
    return found;
}

/* `is_there` says that the query stands at the row that was read last. */
static hydrant_status check_last_row(hydrant_call *call, const firehose *it, bool is_there) {
    if (it->last.columns == 0)
        return HYDRANT_OK;
    if (is_there ? row_checksum(it->query, it->last.columns) == it->last.checksum : rowids_are_spent(it))
        return HYDRANT_OK;
    return hydrant_failf(host, call, HYDRANT_STOP,
                         "row %" PRId64 ", the last that was read, %s, so rowids may have been used again or "
                         "renumbered; say where to go on with hydrant reset --to '{\"last\": {\"rowid\": N}}'",
                         it->last.rowid, is_there ? "has changed" : "is gone");
}

static hydrant_status push_row(hydrant_call *call, firehose *it, int column) {
    if (sqlite3_column_type(it->query, 0) != SQLITE_INTEGER)
        return host->fail(call, HYDRANT_CONFIG, "table: it has no rowids");
    int64_t rowid = sqlite3_column_int64(it->query, 0), columns = sqlite3_column_count(it->query) - 1;
    if (it->has_position && !it->given.allow_gaps && rowid - 1 != it->last.rowid)
        return hydrant_failf(host, call, HYDRANT_STOP,
                             "the rows between %" PRId64 " and %" PRId64 " were deleted before they were read; "
                             "if they never were there, or may be lost, set allowGaps",
                             it->last.rowid, rowid);
    it->last = (position){rowid, columns, row_checksum(it->query, columns)};
    it->has_position = true;
    return row_push(call, it->query, column, it->given.table);
}

/* Pushes rows until the batch is full, or returns HYDRANT_ENDED after the last. `code` is that of the first step. */
static hydrant_status push_rows(hydrant_call *call, firehose *it, int code) {
    /* Looked up each time, since the table may have been altered. */
    int column = it->given.column ? row_find_column(it->query, it->given.column) : 0;
    if (it->given.column && !column)
        return hydrant_failf(host, call, HYDRANT_CONFIG, "column: the table has no column \"%s\"", it->given.column);
    bool is_at_last = it->has_position && code == SQLITE_ROW && sqlite3_column_int64(it->query, 0) == it->last.rowid;
    hydrant_status status = check_last_row(call, it, is_at_last);
    if (is_at_last)
        code = sqlite3_step(it->query);
    while (status == HYDRANT_OK && code == SQLITE_ROW && (status = push_row(call, it, column)) == HYDRANT_OK)
        code = sqlite3_step(it->query);
    if (status != HYDRANT_OK)
        return status;
    return code == SQLITE_DONE ? HYDRANT_ENDED : database_failure(call, it->database, HYDRANT_STOP, it->given.table);
}

/* As push_rows, or HYDRANT_IDLE while a writer holds the lock. No lock of ours outlasts it. */
static hydrant_status read_snapshot(hydrant_call *call, firehose *it) {
    int has_moved = 0;
    sqlite3_file_control(it->database, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    if (has_moved)
        return host->fail(call, HYDRANT_RETRY, "the database file was moved or replaced");

    /* The transaction makes check_last_row see what the query sees. */
    sqlite3_exec(it->database, "BEGIN", NULL, NULL, NULL);
    sqlite3_bind_int64(it->query, 1, it->has_position ? it->last.rowid : INT64_MIN);
    int code = sqlite3_step(it->query);
    hydrant_status status;
    if (code != SQLITE_BUSY)
        it->locked_since = -1;
    else if (it->locked_since < 0)
        it->locked_since = now_millis();
    if (code == SQLITE_ROW || code == SQLITE_DONE)
        status = push_rows(call, it, code);
    else if (code == SQLITE_BUSY && now_millis() - it->locked_since < it->given.lock_timeout_millis)
        status = HYDRANT_IDLE;
    else
        status = database_failure(call, it->database, HYDRANT_STOP, it->given.table);
    sqlite3_reset(it->query);
    sqlite3_exec(it->database, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

hydrant_status firehose_fill(hydrant_call *call, void *self, uint32_t timeout_millis) {
    firehose *it = self;
    const firehose before = *it;
    for (int64_t deadline = now_millis() + timeout_millis;;) {
        hydrant_status status = read_snapshot(call, it);
        if (status != HYDRANT_IDLE && !(status == HYDRANT_ENDED && it->given.follow))
            return status;
        if (it->has_position != before.has_position || it->last.rowid != before.last.rowid)
            return HYDRANT_OK;
        int64_t left = deadline - now_millis();
        if (left <= 0)
            return HYDRANT_IDLE;
        sqlite3_sleep(left < POLL_MILLIS ? (int)left : POLL_MILLIS);
    }
}

hydrant_status firehose_commit(hydrant_call *call, void *self) {
    const firehose *it = self;
    if (!it->has_position)
        return HYDRANT_OK;
    host->set_int(call, "/changes/last/rowid", it->last.rowid);
    host->set_int(call, "/changes/last/columns", it->last.columns);
    return host->set_uint(call, "/changes/last/checksum", it->last.checksum);
}

hydrant_status firehose_close(hydrant_call *call, void *self) {
    firehose *it = self;
    (void)call;
    sqlite3_finalize(it->query);
    sqlite3_close(it->database);
    free((void *)it->given.table);
    free((void *)it->given.column);
    free(it);
    return HYDRANT_OK;
}
