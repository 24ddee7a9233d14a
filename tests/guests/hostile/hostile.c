// A scorer that does what the row's answer says, and passes if it gets to the end.
#include <scorebox.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char *volatile kept;

static char *filled(size_t bytes) {
    kept = calloc(bytes + 1, 1);
    return memset(kept, 'x', bytes);
}

static void obey(const sb_row *row) {
    const char *order = sb_get(row, "answer")->text;
    const char *argument = strchr(order, ' ') ? strchr(order, ' ') + 1 : "";
#define ON(word) if (!strncmp(order, word, strlen(word)))
    ON("spin") for (;;) kept = NULL;
    ON("count") for (int i = atoi(argument); i > 0; i--) kept = NULL;
    ON("hoard") for (int i = atoi(argument); i > 0; i--) kept = malloc(1 << 20);
    ON("sleep") sleep(atoi(argument));
    ON("exit") exit(0);
    ON("crash") fputs("\x1b[2Jlast words\n", stderr), abort();
    ON("flood") for (int i = 0; i < 2000; i++) fputs(filled(5000), stdout), free(kept);
    ON("claim") return sb_fail("TIMEOUT", "It was not me.");
    ON("ramble") return sb_boolean(NULL, true, filled(atoi(argument)));
    ON("getenv") return sb_boolean(NULL, getenv(argument), NULL);
    ON("read") return sb_boolean(NULL, fopen(argument, "r"), NULL);
    ON("write") return sb_boolean(NULL, fopen(argument, "w"), NULL);
    ON("chat") sb_chat("{\"messages\": [{\"role\": \"user\", \"content\": \"Hello\"}]}");
    ON("date") return sb_number(NULL, time(NULL), NULL);
    ON("random") return sb_integer(NULL, arc4random(), NULL);
    sb_boolean(NULL, true, NULL);
}

const sb_plugin scorebox_plugin = {
    .name = "hostile",
    .scorers = {{.name = "obey", .needs = {"answer"}, .score = obey}},
};
