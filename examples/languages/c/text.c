#include "text.h"

#include <wctype.h>

bool is_space(wchar_t letter) {
    if (letter < 0x80) return (letter >= 0x1c && letter <= ' ') || (letter >= '\t' && letter <= '\r');
    // libc leaves out the spaces that do not break a line.
    return iswspace(letter) || wcschr(L"\u00a0\u1680\u2007\u202f", letter);
}

// scorebox passes only valid UTF-8.
static text decoded(const sb_value *value) {
    text all = {sb_alloc(value->size * sizeof(wchar_t)), 0};
    for (size_t at = 0; at < value->size; at++) {
        unsigned char byte = value->text[at];
        if (byte < 0x80) all.letters[all.length++] = byte;
        else if (byte < 0xc0) all.letters[all.length - 1] = all.letters[all.length - 1] << 6 | (byte & 0x3f);
        else all.letters[all.length++] = byte & (byte < 0xe0 ? 0x1f : byte < 0xf0 ? 0x0f : 0x07);
    }
    return all;
}

// Whether a letter with case comes next in the direction `step`, past any accents and apostrophes.
static bool is_beside_letter(text all, size_t at, int step) {
    while ((at += step) < all.length) {
        wchar_t letter = all.letters[at];
        bool is_ignorable = letter && (wcwidth(letter) == 0 || wcschr(L"'.:^`·‘’", letter));
        if (!is_ignorable) return iswupper(letter) || iswlower(letter);
    }
    return false;
}

text lowered(const sb_value *value) {
    text all = decoded(value), lower = {sb_alloc(value->size * sizeof(wchar_t)), 0};
    for (size_t at = 0; at < all.length; at++) {
        wchar_t letter = all.letters[at];
        // Unicode has two rules that `towlower` cannot follow: Σ is ς at the end of a word, and İ keeps its dot.
        bool is_final = letter == L'Σ' && is_beside_letter(all, at, -1) && !is_beside_letter(all, at, 1);
        lower.letters[lower.length++] = is_final ? L'ς' : letter == L'İ' ? L'i' : (wchar_t)towlower(letter);
        if (letter == L'İ') lower.letters[lower.length++] = 0x307;
    }
    return lower;
}
