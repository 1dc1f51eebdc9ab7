// Words of PACK keys.
#pragma once
#include "keys.cuh"

INLINE Key packed_min(Key a, Key b) { return PACK == 2 ? Key(__vminu2(u32(a), u32(b))) : min(a, b); }
INLINE Key packed_max(Key a, Key b) { return PACK == 2 ? Key(__vmaxu2(u32(a), u32(b))) : max(a, b); }
INLINE Key packed(Key first, Key last) { return PACK == 2 ? Key(__byte_perm(u32(first), u32(last), 0x5410)) : first; }
INLINE Key unpacked(Key word, int half) { return PACK == 2 ? word >> 16 * half & 0xffff : word; }
