/* What the files of the SQLite connector share. */

#ifndef HYDRANT_SQLITE_H
#define HYDRANT_SQLITE_H

#include <stdbool.h>

#include <hydrant.h>
#include <sqlite3.h>

/* ---- plugin.c ---- */

extern const hydrant_host *host;

/* Its strings are good until the call returns. */
typedef struct {
    const char *path;
    const char *table;
    /* NULL if rows are read whole. */
    const char *column;
    int32_t follow;
    int32_t allow_gaps;
    int64_t lock_timeout_millis;
} config;

config config_of(hydrant_call *call);
/* The caller closes `*database` even after a failure. */
hydrant_status open_database(hydrant_call *call, const config *given, int flags, sqlite3 **database);
/* Fails the call with the database's last error. One that may pass is a retry, and any other is `otherwise`. */
hydrant_status database_failure(hydrant_call *call, sqlite3 *database, hydrant_status otherwise, const char *place);

/* ---- firehose.c ---- */

hydrant_status firehose_connect(hydrant_call *call, hydrant_services *services, void **self);
hydrant_status firehose_fill(hydrant_call *call, void *self, uint32_t timeout_millis);
hydrant_status firehose_commit(hydrant_call *call, void *self);
hydrant_status firehose_close(hydrant_call *call, void *self);

/* ---- row.c: a row is a statement's current one, whose column 0 is the rowid. ---- */

/* 0 if the table has no such column. */
int row_find_column(sqlite3_stmt *row, const char *name);
/* Of the table's first `columns` columns, so that one that is added later changes nothing. */
uint64_t row_checksum(sqlite3_stmt *row, int64_t columns);
/* Pushes the bytes of one column, or with column 0 the whole row as a JSON object. */
hydrant_status row_push(hydrant_call *call, sqlite3_stmt *row, int column, const char *origin);

/* ---- kit.c ---- */

hydrant_status kit_feed(hydrant_call *call, const hydrant_bytes *records, size_t count);
hydrant_status kit_trim(hydrant_call *call);

#endif
