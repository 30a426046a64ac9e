/* Feeds and trims a table for `hydrant plugins test`. Nothing else writes to a database. */

#include "sqlite.h"

/* Runs a statement, and frees its text. */
static bool execute(sqlite3 *database, char *sql) {
    bool is_done = sql && sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK;
    sqlite3_free(sql);
    return is_done;
}

static bool insert_all(sqlite3 *database, const config *given, const hydrant_bytes *records, size_t count) {
    sqlite3_stmt *insert = NULL;
    char *sql = sqlite3_mprintf("INSERT INTO \"%w\" (\"%w\") VALUES (?)", given->table, given->column);
    bool is_done = sqlite3_prepare_v2(database, sql, -1, &insert, NULL) == SQLITE_OK;
    for (size_t index = 0; is_done && index < count; index++) {
        /* A null pointer would make it NULL, and not empty. */
        const void *data = records[index].length ? records[index].data : "";
        is_done = sqlite3_bind_blob64(insert, 1, data, records[index].length, SQLITE_STATIC) == SQLITE_OK &&
                  sqlite3_step(insert) == SQLITE_DONE && sqlite3_reset(insert) == SQLITE_OK;
    }
    sqlite3_finalize(insert);
    sqlite3_free(sql);
    return is_done;
}

hydrant_status kit_feed(hydrant_call *call, const hydrant_bytes *records, size_t count) {
    const char *start = "BEGIN IMMEDIATE; "
                        "CREATE TABLE IF NOT EXISTS \"%w\" (id INTEGER PRIMARY KEY AUTOINCREMENT, \"%w\" BLOB)";
    config given = config_of(call);
    if (!given.column)
        return host->fail(call, HYDRANT_CONFIG, "column: the kit's records need one");
    sqlite3 *database;
    hydrant_status status = open_database(call, &given, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, &database);
    if (status == HYDRANT_OK &&
        !(execute(database, sqlite3_mprintf(start, given.table, given.column)) &&
          insert_all(database, &given, records, count) && execute(database, sqlite3_mprintf("COMMIT"))))
        status = database_failure(call, database, HYDRANT_STOP, "cannot insert");
    sqlite3_close(database);
    return status;
}

hydrant_status kit_trim(hydrant_call *call) {
    const char *sql = "DELETE FROM \"%w\" WHERE _rowid_ < (SELECT max(_rowid_) FROM \"%w\")";
    config given = config_of(call);
    sqlite3 *database;
    hydrant_status status = open_database(call, &given, SQLITE_OPEN_READWRITE, &database);
    if (status == HYDRANT_OK && !execute(database, sqlite3_mprintf(sql, given.table, given.table)))
        status = database_failure(call, database, HYDRANT_STOP, "cannot delete");
    sqlite3_close(database);
    return status;
}
