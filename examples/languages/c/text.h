// Unicode text. `tolower` and `isspace` know only ASCII.
#include <scorebox.h>
#include <wchar.h>

typedef struct {
    wchar_t *letters;
    size_t length;
} text;

// A value's code points, in lower case.
text lowered(const sb_value *value);

// White space as the built-ins and Python see it.
bool is_space(wchar_t letter);
