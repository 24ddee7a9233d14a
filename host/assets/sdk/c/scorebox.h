// Write scorebox scorers in C: define `scorebox_plugin`, and let `scorebox build` add this SDK.
//
// What the SDK hands you lives until your scorer returns, and what you hand it is copied. All text is UTF-8.
#ifndef SCOREBOX_H
#define SCOREBOX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The fields of one row that the scorer listed in `needs`.
typedef struct sb_row sb_row;

typedef struct {
    bool is_json;      // Whether `text` is JSON, as it is for anything but a string.
    const char *text;  // Ends with a NUL, and may hold others.
    size_t size;       // In bytes.
} sb_value;

typedef struct {
    const char *name;
    const char *description;
    // Such as "answer" or "expectations.expected_response". With a final "?", a row may lack it.
    // A scorer that needs "turns" or "session" is called once per conversation.
    const char *needs[16];
    const char *config_schema;  // JSON Schema. Without one, the scorer takes no config.
    bool llm;                   // Whether it calls sb_chat or sb_embed.
    const char *http[8];        // The origins that it calls with sb_fetch.
    // Gives feedback with the functions below. If it gives none, the row is skipped.
    void (*score)(const sb_row *row);
} sb_scorer;

typedef struct {
    const char *name, *version, *description, *license;
    sb_scorer scorers[32];
} sb_plugin;

extern const sb_plugin scorebox_plugin;

// A field by its name in `needs`, less any "?". NULL if the row lacks it.
const sb_value *sb_get(const sb_row *row, const char *field);

// The user's config, as a JSON object.
const char *sb_config(void);

// Each gives one feedback. A NULL name means the scorer's, and the rationale may be NULL too.
void sb_boolean(const char *name, bool value, const char *rationale);
void sb_integer(const char *name, int32_t value, const char *rationale);
void sb_number(const char *name, double value, const char *rationale);
void sb_label(const char *name, const char *value, const char *rationale);

// Makes the row an error, whatever feedback was given. `code` is in capitals, such as "SCORER_ERROR".
void sb_fail(const char *code, const char *message);

// JSON in and out, as the plugin interface defines them. On failure they make the row an error, and return NULL.
const char *sb_chat(const char *request);
const char *sb_embed(const char *request);
const char *sb_fetch(const char *request);
const char *sb_run_code(const char *request);

// Memory that is freed when the scorer returns. It is never NULL.
void *sb_alloc(size_t size);

#endif
