int checksum_portable(void) { return 61; }
