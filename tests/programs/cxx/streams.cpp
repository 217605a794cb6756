// Streams bring in locales, and vtables and type descriptors that point at each other.
// only: nvptx host
// prints: ash 0.75
// prints: elm 0.25
// prints: oak 0.5
#include <iostream>
#include <map>
#include <sstream>
#include <string>

int main() {
  std::stringstream forest("oak ash elm ash oak ash");
  std::map<std::string, double> shares;
  std::string tree;
  while (forest >> tree) shares[tree] += 0.25;
  for (const auto &[name, share] : shares) std::cout << name << ' ' << share << std::endl;
}
