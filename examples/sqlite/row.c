/* Turns a row into a record. */

#include <math.h>
#include <string.h>

#include "sqlite.h"

/* FNV-1a, cut to the 53 bits that every reader of JSON keeps. */
#define FNV_OFFSET UINT64_C(14695981039346656037)
#define FNV_PRIME UINT64_C(1099511628211)
#define CHECKSUM_MASK ((UINT64_C(1) << 53) - 1)

/* Text comes as UTF-8, whatever the database's encoding, and a number as its digits. */
static hydrant_bytes bytes_of(sqlite3_stmt *row, int column) {
    bool is_blob = sqlite3_column_type(row, column) == SQLITE_BLOB;
    const void *data = is_blob ? sqlite3_column_blob(row, column) : sqlite3_column_text(row, column);
    return (hydrant_bytes){data, (size_t)sqlite3_column_bytes(row, column)};
}

int row_find_column(sqlite3_stmt *row, const char *name) {
    int column = sqlite3_column_count(row) - 1;
    while (column > 0 && sqlite3_stricmp(sqlite3_column_name(row, column), name) != 0)
        column--;
    return column;
}

static uint64_t add_number(uint64_t checksum, uint64_t number) {
    for (int shift = 0; shift < 64; shift += 8)
        checksum = (checksum ^ (number >> shift & 0xff)) * FNV_PRIME;
    return checksum;
}

uint64_t row_checksum(sqlite3_stmt *row, int64_t columns) {
    uint64_t checksum = FNV_OFFSET;
    for (int column = 1; column <= columns && column < sqlite3_column_count(row); column++) {
        int type = sqlite3_column_type(row, column);
        checksum = add_number(checksum, (uint64_t)type);
        if (type == SQLITE_INTEGER) {
            checksum = add_number(checksum, (uint64_t)sqlite3_column_int64(row, column));
        } else if (type == SQLITE_FLOAT) {
            /* By its bits, because its digits differ between versions of SQLite. */
            double number = sqlite3_column_double(row, column);
            uint64_t bits;
            memcpy(&bits, &number, sizeof bits);
            checksum = add_number(checksum, bits);
        } else {
            hydrant_bytes value = bytes_of(row, column);
            checksum = add_number(checksum, value.length);
            for (size_t index = 0; index < value.length; index++)
                checksum = (checksum ^ ((const unsigned char *)value.data)[index]) * FNV_PRIME;
        }
    }
    return checksum & CHECKSUM_MASK;
}

static void append_base64(sqlite3_str *json, hydrant_bytes value) {
    static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const unsigned char *bytes = value.data;
    sqlite3_str_appendchar(json, 1, '"');
    for (size_t start = 0; start < value.length; start += 3) {
        size_t count = value.length - start < 3 ? value.length - start : 3;
        uint32_t group = 0;
        for (size_t index = 0; index < count; index++)
            group |= (uint32_t)bytes[start + index] << (16 - 8 * index);
        for (size_t index = 0; index < 4; index++)
            sqlite3_str_appendchar(json, 1, index <= count ? DIGITS[group >> (18 - 6 * index) & 63] : '=');
    }
    sqlite3_str_appendchar(json, 1, '"');
}

/* Text that is not UTF-8 goes in as Base64, so that the reject loses nothing, and gives false. */
static bool append_text(hydrant_call *call, sqlite3_str *json, hydrant_bytes text) {
    const char *quoted = host->quote(call, text);
    if (quoted)
        sqlite3_str_appendall(json, quoted);
    else
        append_base64(json, text);
    return quoted != NULL;
}

/* Returns NULL, or why JSON cannot hold the value. */
static const char *append_value(hydrant_call *call, sqlite3_str *json, sqlite3_stmt *row, int column) {
    char digits[32];
    switch (sqlite3_column_type(row, column)) {
    case SQLITE_INTEGER:
        sqlite3_str_appendf(json, "%lld", sqlite3_column_int64(row, column));
        return NULL;
    case SQLITE_FLOAT:
        /* 17 digits give the same double back. A whole number keeps a point, so that it stays a double. */
        snprintf(digits, sizeof digits, "%.17g", sqlite3_column_double(row, column));
        sqlite3_str_appendf(json, "%s%s", digits, strpbrk(digits, ".en") ? "" : ".0");
        return isfinite(sqlite3_column_double(row, column)) ? NULL : "is infinite";
    case SQLITE_TEXT:
        return append_text(call, json, bytes_of(row, column)) ? NULL : "is not UTF-8, and is shown in Base64";
    case SQLITE_BLOB:
        append_base64(json, bytes_of(row, column));
        return NULL;
    default:
        sqlite3_str_appendall(json, "null");
        return NULL;
    }
}

static hydrant_status push_as_json(hydrant_call *call, sqlite3_stmt *row, hydrant_record record) {
    char reason[256];
    sqlite3_str *json = sqlite3_str_new(NULL);
    for (int column = 1; column < sqlite3_column_count(row); column++) {
        const char *name = sqlite3_column_name(row, column);
        sqlite3_str_appendchar(json, 1, column == 1 ? '{' : ',');
        append_text(call, json, (hydrant_bytes){name, name ? strlen(name) : 0});
        sqlite3_str_appendchar(json, 1, ':');
        const char *problem = append_value(call, json, row, column);
        if (problem)
            record.unreadable = sqlite3_snprintf(sizeof reason, reason, "the column \"%s\" %s", name, problem);
    }
    sqlite3_str_appendchar(json, 1, '}');
    record.bytes = (hydrant_bytes){sqlite3_str_value(json), (size_t)sqlite3_str_length(json)};
    record.flags |= HYDRANT_RECORD_JSON;
    if (sqlite3_str_errcode(json) == SQLITE_TOOBIG)
        record.unreadable = "the row is too large";
    hydrant_status status = sqlite3_str_errcode(json) == SQLITE_NOMEM ? host->fail(call, HYDRANT_STOP, "out of memory")
                                                                      : host->push(call, &record);
    sqlite3_free(sqlite3_str_finish(json));
    return status;
}

hydrant_status row_push(hydrant_call *call, sqlite3_stmt *row, int column, const char *origin) {
    int64_t rowid = sqlite3_column_int64(row, 0);
    hydrant_record record = {
        .size = sizeof record,
        .flags = rowid >= 0 ? HYDRANT_RECORD_POSITION : 0,
        .origin = origin,
        .position = (uint64_t)rowid,
    };
    if (column == 0)
        return push_as_json(call, row, record);
    record.unreadable = sqlite3_column_type(row, column) == SQLITE_NULL ? "the column is NULL" : NULL;
    record.bytes = bytes_of(row, column);
    return host->push(call, &record);
}
