// Uses every part of the C SDK, and stdio, which brings in WASI.
#include <scorebox.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void kinds(const sb_row *row) {
    const char *question = sb_get(row, "inputs.question")->text;
    fprintf(stderr, "scoring %s\n", question);
    if (!strcmp(question, "skip")) return;
    if (!strcmp(question, "crash")) abort();
    sb_boolean("is_json", sb_get(row, "outputs")->is_json, NULL);
    if (!strcmp(question, "fail")) sb_fail("BAD_ROW", "It asked to fail.");
    sb_boolean("has_note", sb_get(row, "expectations.note"), NULL);
    sb_integer("whole", -3, NULL);
    sb_number("share", 0.25, "A quarter.");
    sb_label("question", question, NULL);
    sb_integer("limit", atoi(strchr(sb_config(), ':') + 1), NULL);
}

static const char *filled(const char *format, const sb_row *row) {
    char *request = sb_alloc(256);
    snprintf(request, 256, format, sb_get(row, "answer")->text);
    return request;
}

static void asks(const sb_row *row) {
    sb_boolean(NULL, true, sb_chat(filled("{\"messages\": [{\"role\": \"user\", \"content\": \"%s\"}]}", row)));
}

static void fetches(const sb_row *row) { sb_boolean(NULL, true, sb_fetch(filled("{\"url\": \"%s\"}", row))); }

static void runs(const sb_row *row) {
    sb_run_code(filled("{\"language\": \"python\", \"source\": \"%s\"}", row));
    sb_boolean(NULL, true, sb_run_code("{\"child\": 0, \"call\": \"f\", \"args\": [2]}"));
}

const sb_plugin scorebox_plugin = {
    .name = "probe",
    .scorers = {
        {
            .name = "kinds",
            .description = "Says \"what\"\tit saw.",
            .needs = {"inputs.question", "outputs", "expectations.note?"},
            .config_schema = "{\"properties\": {\"limit\": {\"type\": \"integer\"}}}",
            .score = kinds,
        },
        {.name = "runs", .needs = {"answer"}, .score = runs},
        {.name = "asks", .needs = {"answer"}, .llm = true, .score = asks},
        {.name = "fetches", .needs = {"answer"}, .http = {"*"}, .score = fetches},
    },
};
