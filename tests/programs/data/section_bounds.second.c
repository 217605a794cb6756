[[gnu::used, gnu::retain, gnu::section("registry")]] static const long entry = 80;
