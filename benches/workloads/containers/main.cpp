// Strings, a tree and vectors, with conversions to and from numbers.
#include <cstdio>
#include <map>
#include <string>
#include <vector>

int main(int count, char **words) {
  std::map<std::string, std::vector<int>> buckets;
  for (int n = 0; n < count * /*EDIT*/100; n++) buckets[std::to_string(n % 9)].push_back(n);
  for (const auto &[label, numbers] : buckets) std::printf("%d: %zu\n", std::stoi(label), numbers.size() + numbers.at(0));
}
