/* Draws four lines, and asks the network which way each runs. Nothing is allocated on the heap. */

#include <stdio.h>

#include "model.h"

enum { SIDE = 8, DIRECTIONS = TENBUF_CLASSIFY_RESULT0_BYTES / sizeof(float) };

static _Alignas(TENBUF_CLASSIFY_WORKSPACE_ALIGNMENT) char workspace[TENBUF_CLASSIFY_WORKSPACE_BYTES];

int main(void) {
  static const char *const names[DIRECTIONS] = {"horizontal", "vertical", "falling", "rising"};
  for (int drawn = 0; drawn < DIRECTIONS; drawn++) {
    float picture[SIDE * SIDE], odds[DIRECTIONS];
    for (int row = 0; row < SIDE; row++) {
      for (int column = 0; column < SIDE; column++) {
        bool on_line[DIRECTIONS] = {row == 2, column == 5, row == column, row + column == SIDE - 1};
        picture[row * SIDE + column] = on_line[drawn];
      }
    }

    tenbuf_classify(picture, odds, workspace);

    int best = 0;
    for (int each = 0; each < DIRECTIONS; each++) {
      printf("%.6f ", odds[each]);
      best = odds[each] > odds[best] ? each : best;
    }
    puts(names[best]);
  }
  return 0;
}
