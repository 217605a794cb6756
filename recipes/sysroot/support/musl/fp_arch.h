// There are no exception flags to raise.

#define fp_force_eval fp_force_eval
#define fp_force_evalf fp_force_eval
#define fp_force_evall fp_force_eval
static inline void fp_force_eval(double unused) {}

#define fp_barrier fp_barrier
static inline double fp_barrier(double value) { return value; }
