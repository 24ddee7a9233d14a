#include <scorebox.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

#define ANSWER "answer"
#define EXPECTED "expectations.expected_response"

static int compare(const void *left, const void *right) {
    const text *a = left, *b = right;
    if (a->length != b->length) return a->length < b->length ? -1 : 1;
    return wmemcmp(a->letters, b->letters, a->length);
}

static text trimmed(text all) {
    while (all.length && is_space(all.letters[0])) all.letters++, all.length--;
    while (all.length && is_space(all.letters[all.length - 1])) all.length--;
    return all;
}

static void exact_match(const sb_row *row) {
    text answer = trimmed(lowered(sb_get(row, ANSWER))), expected = trimmed(lowered(sb_get(row, EXPECTED)));
    sb_boolean(NULL, compare(&answer, &expected) == 0, NULL);
}

// The distinct words of a text, sorted.
static text *words_of(text all, size_t *distinct) {
    text *words = sb_alloc((all.length / 2 + 1) * sizeof(text));
    size_t count = 0;
    for (size_t start = 0, end; start < all.length; start = end + 1) {
        for (end = start; end < all.length && !is_space(all.letters[end]);) end++;
        if (end > start) words[count++] = (text){all.letters + start, end - start};
    }
    qsort(words, count, sizeof(text), compare);
    *distinct = 0;
    for (size_t i = 0; i < count; i++) {
        if (!*distinct || compare(&words[*distinct - 1], &words[i])) words[(*distinct)++] = words[i];
    }
    return words;
}

static void token_overlap(const sb_row *row) {
    size_t answer_count, expected_count, shared = 0;
    text *answer = words_of(lowered(sb_get(row, ANSWER)), &answer_count);
    text *expected = words_of(lowered(sb_get(row, EXPECTED)), &expected_count);
    for (size_t i = 0; i < answer_count; i++) {
        shared += bsearch(&answer[i], expected, expected_count, sizeof(text), compare) != NULL;
    }
    size_t all = answer_count + expected_count - shared;
    sb_number(NULL, all ? (double)shared / all : 1, NULL);
}

const sb_plugin scorebox_plugin = {
    .name = "languages-c",
    .scorers = {
        {
            .name = "exact_match_c",
            .description = "True when the answer is the expected response, but for case and surrounding space.",
            .needs = {ANSWER, EXPECTED},
            .score = exact_match,
        },
        {
            .name = "token_overlap_c",
            .description = "The share of all distinct words that both the answer and the expected response have.",
            .needs = {ANSWER, EXPECTED},
            .score = token_overlap,
        },
    },
};
