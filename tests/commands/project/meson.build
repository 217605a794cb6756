# Its probes must all get true answers.
project('sample', 'c', 'cpp')

c = meson.get_compiler('c')
assert(c.has_function('strtod') and not c.has_function('epoll_wait') and not c.has_header('elf.h'))
assert(not c.find_library('resolv', required: false).found())

test('sample', executable('sample', 'main.c', link_with: library('triple', 'triple.c')), args: '14')
test('fails', executable('fails', 'fails.cpp'))
