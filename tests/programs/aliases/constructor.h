struct Door {
  int number;
  explicit Door(int number);
  virtual ~Door();
};

struct Hatch : Door {
  Hatch();
  ~Hatch() override;
};
