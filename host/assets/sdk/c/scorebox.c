// The `scorer` world of scorebox.wit. The structs below have the layout of its types in the canonical ABI.
#include "scorebox.h"

#include <stdlib.h>
#include <string.h>

#define EXPORT(name) __attribute__((export_name(name)))
#define HOST(name) __attribute__((import_module("scorebox:eval/host@1.1.0"), import_name(name)))
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct { const char *text; size_t size; } string;
typedef struct { bool present; string value; } optional;
typedef struct { string name; sb_value value; } field;
typedef struct { const field *items; size_t count; } fields;
typedef struct { string code, message; optional details; } failure;
typedef struct {
    enum : uint8_t { BOOLEAN, INTEGER, NUMBER, LABEL } tag;
    union { bool boolean; int32_t integer; double number; string label; failure failed; };
} outcome;
typedef struct { optional name; outcome outcome; optional rationale, extra; } feedback;
typedef struct {
    bool failed;
    union { string text; struct { feedback *items; size_t count; } list; failure error; };
} result;
_Static_assert(sizeof(feedback) == 80 && sizeof(result) == 32, "the layout is that of wasm32");

struct sb_row {
    fields inputs, expectations, context;
    const sb_value *outputs;
};

typedef struct block { struct block *next; max_align_t data[]; } block;

static block *blocks;  // Everything that was allocated for the current call.
static result reply;
static const sb_scorer *active;
static const char *config;

// Memory

void *sb_alloc(size_t size) {
    block *added = size < SIZE_MAX / 2 ? malloc(sizeof(block) + size) : NULL;
    if (!added) abort();
    added->next = blocks;
    blocks = added;
    return added->data;
}

// The host copies strings and lists here, each in one piece. The extra byte makes every string a C string.
EXPORT("cabi_realloc") void *sb_receive(void *old, size_t old_size, size_t align, size_t size) {
    (void)align;
    char *memory = sb_alloc(size + 1);
    if (old_size) memcpy(memory, old, old_size < size ? old_size : size);
    memory[size] = '\0';
    return memory;
}

// The WASI adapter keeps its memory from call to call.
EXPORT("cabi_realloc_adapter") void *sb_receive_for_good(void *old, size_t old_size, size_t align, size_t size) {
    (void)old, (void)old_size;
    return aligned_alloc(align, size);
}

EXPORT("cabi_post_scorebox:eval/scoring@1.1.0#score") void sb_release(result *returned) {
    (void)returned;
    for (block *next; blocks; blocks = next) {
        next = blocks->next;
        free(blocks);
    }
}

static string copy(const char *text) {
    size_t size = strlen(text);
    return (string){memcpy(sb_alloc(size), text, size), size};
}

static optional copy_optional(const char *text) { return text ? (optional){true, copy(text)} : (optional){0}; }

// Room for one more item in a list that doubles at each power of two.
static void *grown(const void *items, size_t count, size_t item_size) {
    if (count & (count - 1)) return (void *)items;
    void *larger = sb_alloc((count ? 2 * count : 1) * item_size);
    return count ? memcpy(larger, items, count * item_size) : larger;
}

// Setup. Its replies are JSON, which is written to `reply.text`.

static void put_byte(char byte) {
    char *text = grown(reply.text.text, reply.text.size, 1);
    text[reply.text.size++] = byte;
    reply.text.text = text;
}

static void put(const char *json) {
    while (*json) put_byte(*json++);
}

static void put_quoted(const char *text, size_t size) {
    put("\"");
    for (const unsigned char *at = (const unsigned char *)text; size--; at++) {
        if (*at >= ' ' && *at != '"' && *at != '\\') put_byte(*at);
        else put((char[]){'\\', 'u', '0', '0', '0' + *at / 16, "0123456789abcdef"[*at % 16], '\0'});
    }
    put("\"");
}

static void put_member(const char *key, const char *text) {
    if (text) put("\""), put(key), put("\":"), put_quoted(text, strlen(text)), put(",");
}

EXPORT("scorebox:eval/setup@1.1.0#describe") string *sb_describe(void) {
    const sb_plugin *plugin = &scorebox_plugin;
    reply = (result){0};
    put("{");
    put_member("name", plugin->name);
    put_member("version", plugin->version);
    put_member("description", plugin->description);
    put_member("license", plugin->license);
    put("\"entries\":[");
    for (size_t i = 0; i < COUNT(plugin->scorers) && plugin->scorers[i].name; i++) {
        const sb_scorer *scorer = &plugin->scorers[i];
        put(i ? ",{" : "{");
        put_member("name", scorer->name);
        put_member("description", scorer->description);
        put("\"config\":");
        put(scorer->config_schema ? scorer->config_schema : "{\"type\":\"object\",\"properties\":{}}");
        put(scorer->llm ? ",\"capabilities\":{\"llm\":true,\"http\":[" : ",\"capabilities\":{\"http\":[");
        for (size_t j = 0; j < COUNT(scorer->http) && scorer->http[j]; j++) {
            put(j ? "," : "");
            put_quoted(scorer->http[j], strlen(scorer->http[j]));
        }
        put("]}}");
    }
    put("]}");
    return &reply.text;
}

static bool is(string text, const char *word) { return text.size == strlen(word) && !memcmp(text.text, word, text.size); }

EXPORT("scorebox:eval/setup@1.1.0#configure")
result *sb_configure(const char *name, size_t name_size, const char *given, size_t given_size) {
    reply = (result){0};
    for (size_t i = 0; i < COUNT(scorebox_plugin.scorers) && scorebox_plugin.scorers[i].name; i++) {
        if (is((string){name, name_size}, scorebox_plugin.scorers[i].name)) active = &scorebox_plugin.scorers[i];
    }
    if (!active || !active->score) {
        sb_fail("SCORER_ERROR", "the plugin has no `score` function under that name");
        return &reply;
    }
    config = strndup(given, given_size);
    bool per_session = false;
    put("{\"dynamic\":true,\"needs\":[");
    for (size_t i = 0; i < COUNT(active->needs) && active->needs[i]; i++) {
        string need = {active->needs[i], strcspn(active->needs[i], "?")};
        per_session |= is(need, "turns") || is(need, "session");
        put(i ? ",{\"field\":" : "{\"field\":");
        put_quoted(need.text, need.size);
        put(need.text[need.size] ? ",\"required\":false}" : "}");
    }
    put(per_session ? "],\"scope\":\"session\"}" : "]}");
    return &reply;
}

const char *sb_config(void) { return config; }

// Scoring

EXPORT("scorebox:eval/scoring@1.1.0#score")
result *sb_score(const field *inputs, size_t input_count, bool has_outputs, bool is_json, const char *text, size_t size,
                 const field *expectations, size_t expectation_count, const field *context, size_t context_count) {
    sb_value outputs = {is_json, text, size};
    reply = (result){0};
    active->score(&(sb_row){
        .inputs = {inputs, input_count},
        .expectations = {expectations, expectation_count},
        .context = {context, context_count},
        .outputs = has_outputs ? &outputs : NULL,
    });
    return &reply;
}

static const sb_value *find(fields among, const char *prefix, const char *name) {
    if (strncmp(name, prefix, strlen(prefix))) return NULL;
    for (size_t i = 0; i < among.count; i++) {
        if (is(among.items[i].name, name + strlen(prefix))) return &among.items[i].value;
    }
    return NULL;
}

const sb_value *sb_get(const sb_row *row, const char *name) {
    if (!strcmp(name, "outputs")) return row->outputs;
    return find(row->context, "", name) ?: find(row->inputs, "inputs.", name) ?: find(row->expectations, "expectations.", name);
}

static void give(const char *name, outcome value, const char *rationale) {
    if (reply.failed) return;
    reply.list.items = grown(reply.list.items, reply.list.count, sizeof(feedback));
    reply.list.items[reply.list.count++] = (feedback){copy_optional(name), value, copy_optional(rationale), {0}};
}

void sb_boolean(const char *name, bool value, const char *why) { give(name, (outcome){BOOLEAN, .boolean = value}, why); }
void sb_integer(const char *name, int32_t value, const char *why) { give(name, (outcome){INTEGER, .integer = value}, why); }
void sb_number(const char *name, double value, const char *why) { give(name, (outcome){NUMBER, .number = value}, why); }
void sb_label(const char *name, const char *value, const char *why) { give(name, (outcome){LABEL, .label = copy(value)}, why); }

void sb_fail(const char *code, const char *message) {
    if (!reply.failed) reply = (result){true, .error = {copy(code), copy(message), {0}}};
}

// The host

HOST("chat") void sb_host_chat(const char *request, size_t size, result *answer);
HOST("embed") void sb_host_embed(const char *request, size_t size, result *answer);
HOST("fetch") void sb_host_fetch(const char *request, size_t size, result *answer);
HOST("run-code") void sb_host_run_code(const char *request, size_t size, result *answer);

static const char *ask(void (*host)(const char *, size_t, result *), const char *request) {
    result answer;
    host(request, strlen(request), &answer);
    if (!answer.failed) return answer.text.text;
    if (!reply.failed) reply = answer;
    return NULL;
}

const char *sb_chat(const char *request) { return ask(sb_host_chat, request); }
const char *sb_embed(const char *request) { return ask(sb_host_embed, request); }
const char *sb_fetch(const char *request) { return ask(sb_host_fetch, request); }
const char *sb_run_code(const char *request) { return ask(sb_host_run_code, request); }
