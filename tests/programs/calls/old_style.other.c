int difference(int from, int amount) { return from - amount; }
double area(width, height) short width; float height; { return width * height; }
