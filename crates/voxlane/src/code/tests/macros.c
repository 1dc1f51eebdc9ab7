/* The corners of the preprocessor. This is compared with the system's, and is not a program. */
#define SELF (1 + SELF)
#define PING(a) a PONG(a)
#define PONG(a) a PING(a)
#define TEXT(...) #__VA_ARGS__
#define EXPANDED(...) TEXT(__VA_ARGS__)
#define JOIN(a, b) a##b
#define THREE(a, b, c) [a##b##c]
#define LOG(format, ...) print(format, ##__VA_ARGS__)
#define OPTION(a, ...) f(a __VA_OPT__(, 0, __VA_ARGS__))
#define NAMED(rest...) g(rest)
#define NOTHING
#define CALLER JOIN
#define APPLY(f, a) f(a)
#define SAME(a) a
#define NONE() none
#define SPACED (a) a
#define OPEN SAME(
#define LONG_NA\
ME 1e+3 \
  + .5f
SELF PING(1) SAME(SELF) SAME(SAME)(2) APPLY(SAME, APPLY(SAME, 3)) OPEN 4)
TEXT( a  "b\n" ,'"' c+d ) EXPANDED(SELF  NOTHING x) TEXT()
JOIN(SE, LF) JOIN(1, 2) JOIN(, x) JOIN(+, =) CALLER(a, b) CALLER;
THREE(, , ) THREE(a, , c) THREE(, b, c) THREE(a, b, ) THREE(, , c)
LOG("a") LOG("b", 1, (2, 3)) OPTION(1) OPTION(1, 2, 3) NAMED(1, 2) NONE() NONE SPACED LONG_NAME
SAME(
#ifdef NOTHING
  inside
#endif
) __LINE__ __COUNTER__ __COUNTER__ L"wide" a+++b // a comment \
that goes on
#undef SELF
SELF
#if defined NOTHING && !defined(SELF) && -1 > 0u && (2 || 1 / 0) && 0x10 >> 2 == 04 && 'a' == 97 && '\n' == 10
first
#  if UNKNOWN || 7 % 4 * 2 != 6
don't
#  elif SAME(1) ? ~0 < 0 : 0
second
#  else
#    error never
#  endif
#elif 1
never
#endif
#
