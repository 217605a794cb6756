// There is one locale, and no message is translated.

#include <stdlib.h>

#define CURRENT_LOCALE ((locale_t)0)
#define LCTRANS(message, category, locale) (message)
#define __lctrans_cur(message) (message)
