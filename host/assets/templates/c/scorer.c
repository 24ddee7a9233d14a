#include <scorebox.h>
#include <string.h>

static void mentions_reference(const sb_row *row) {
    const char *answer = sb_get(row, "answer")->text;
    const char *expected = sb_get(row, "expectations.expected_response")->text;
    sb_boolean(NULL, strstr(answer, expected) != NULL, NULL);
}

const sb_plugin scorebox_plugin = {
    .name = "my-scorers",
    .version = "0.1.0",
    .scorers = {{
        .name = "mentions_reference",
        .description = "True when the answer contains the expected response.",
        .needs = {"answer", "expectations.expected_response"},
        .score = mentions_reference,
    }},
};
