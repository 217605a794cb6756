// What libc++ can do on this C library: wide strings and streams, files, the time of day and random devices.
// prints: 2.500000 ff 12 line 1 1 1

#include <chrono>
#include <fstream>
#include <iostream>
#include <locale>
#include <random>
#include <sstream>

int main() {
  std::wistringstream input(L"255");
  int number, stored;
  input >> number;
  std::ofstream("file") << 12 << " line\n";
  std::string word;
  std::ifstream("file") >> stored >> word;
  const auto days = std::chrono::system_clock::now().time_since_epoch() / std::chrono::hours(24);
  std::random_device device;
  std::wcout << std::to_wstring(2.5) << L' ' << std::hex << number << std::dec << L' ' << stored << L' ' << word.c_str()
             << L' ' << (days > 20000) << L' ' << (device() != device() || device() != device()) << L' '
             << (std::locale("C").name() == "C") << std::endl;
}
