// Where the boxes go.

import {Box, BoxTree} from './boxes';

export const ROW_HEIGHT = 20;
const LEAST_WIDTH = 2;

export interface Placed {
  /** Absent for a run of siblings that are each too narrow to draw. */
  box?: Box;
  x: number;
  width: number;
}

/** Rows from the root down, each from left to right. `zoomed` and its ancestors fill the width. */
export function layOut(tree: BoxTree, zoomed: Box, width: number): Placed[][] {
  const rows: Placed[][] = zoomed.path().map(box => [{box, x: 0, width}]);
  const scale = width / zoomed.room;
  for (;;) {
    const row: Placed[] = [];
    for (const above of rows[rows.length - 1]) {
      if (!above.box) continue;
      let x = above.x;
      let narrow = 0;
      for (const box of tree.childrenOf(above.box)) {
        const width = box.room * scale;
        if (width < LEAST_WIDTH) {
          narrow += width;
        } else {
          row.push({box, x, width});
          x += width;
        }
      }
      if (narrow >= 1) row.push({x, width: narrow});
    }
    if (row.length === 0) return rows;
    rows.push(row);
  }
}
