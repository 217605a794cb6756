int weigh(int items) { return 125 * items; }
