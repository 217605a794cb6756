#include "local_static.h"

void spend_elsewhere() { ledger().total += 10; }
