#include <vector>

int main(int argc, char **) { return std::vector<int>(argc, 5).back(); }
