// A scrolling list that holds only the rows in sight, and that the keyboard can walk.

const ROW_HEIGHT = 20; // as `.row` in page.css

class VirtualList {
  // `drawRow(index)` returns a row's element. `choose(index, gesture)` is called on a click or a key.
  constructor(id, drawRow, choose) {
    Object.assign(this, {
      id,
      drawRow,
      box: byId(id),
      rows: html("div", { role: "presentation" }),
      count: 0,
      current: -1,
    });
    const moveTo = (index) => this.count && choose(clamp(index, 0, this.count - 1), `walk ${id}`);
    const moveBy = (rows) => moveTo(this.current < 0 ? this.firstInSight : this.current + rows);
    const onkeydown = onKeys({
      ArrowDown: () => moveBy(1),
      ArrowUp: () => moveBy(-1),
      PageDown: () => moveBy(this.rowsInSight),
      PageUp: () => moveBy(-this.rowsInSight),
      Home: () => moveTo(0),
      End: () => moveTo(Infinity),
      Enter: () => moveBy(0),
    });
    const onclick = (event) => {
      const row = event.target.closest(".row");
      const text = getSelection();
      const isMarkingText = !text.isCollapsed && this.box.contains(text.anchorNode);
      if (row && !isMarkingText) choose(row.getAttribute("aria-posinset") - 1);
    };
    const onscroll = () => this.firstInSight !== this.firstDrawn && this.draw();
    fill(this.box, { role: "listbox", tabindex: 0, onkeydown, onclick, onscroll }, [this.rows]);
  }

  get firstInSight() {
    return Math.floor(this.box.scrollTop / ROW_HEIGHT);
  }

  get rowsInSight() {
    return Math.floor(this.box.clientHeight / ROW_HEIGHT);
  }

  // `current` is the row that the arrow keys start from, or -1.
  show(count, current) {
    Object.assign(this, { count, current });
    if (this.firstInSight >= count) this.rows.replaceChildren();
    fill(this.rows, {
      style: `height: ${count * ROW_HEIGHT}px; padding-top: ${Math.min(this.firstInSight, count) * ROW_HEIGHT}px`,
    });
    this.draw();
  }

  draw() {
    const first = (this.firstDrawn = this.firstInSight);
    const rows = [];
    for (let index = first; index < Math.min(this.count, first + this.rowsInSight + 2); index++) {
      const place = { id: `${this.id}-${index}`, "aria-posinset": index + 1, "aria-setsize": this.count };
      rows.push(fill(this.drawRow(index), { role: "option", ...place }));
    }
    this.rows.style.paddingTop = `${first * ROW_HEIGHT}px`;
    this.rows.replaceChildren(...rows);
    this.box.setAttribute("aria-activedescendant", this.current < 0 ? "" : `${this.id}-${this.current}`);
  }

  // Scrolls a row that is out of sight to the middle.
  reveal(index) {
    const top = index * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.box;
    if (index < 0 || (top >= scrollTop && top + ROW_HEIGHT <= scrollTop + clientHeight)) return;
    this.box.scrollTop = top - (clientHeight - ROW_HEIGHT) / 2;
    this.draw();
  }
}
