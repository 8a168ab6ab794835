// The switch in the kernel. It counts the tokens in QUIC Initial packets, and passes every packet
// unchanged. kernel.rs fills and reads its maps, and filter.rs is its filter in user space.
//
// It includes no header, so that clang alone builds it. All that it names is the kernel's ABI.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define INLINE static inline __attribute__((always_inline))
#define SECTION(name) __attribute__((section(name), used))
#define MAP(name, kind, entries, Key, Value)                                                       \
    struct {                                                                                       \
        int (*type)[kind];                                                                         \
        int (*max_entries)[entries];                                                               \
        Key *key;                                                                                  \
        Value *value;                                                                              \
    } name SECTION(".maps")

enum { XDP_PASS = 2, NO_EXIST = 1 };
enum { HASH = 1, ARRAY = 2, PERCPU_HASH = 5, PERCPU_ARRAY = 6, RINGBUF = 27 };

struct xdp_md {
    u32 data, data_end;
};

static void *(*const lookup)(void *map, const void *key) = (void *)1;
static long (*const update)(void *map, const void *key, const void *value, u64 flags) = (void *)2;
static long (*const ring_output)(void *ring, void *data, u64 size, u64 flags) = (void *)130;

enum { MEASURES = 4, FILTER_BLOCKS = 1 << 12, FILTER_WORDS = 7, GROUPS = 1 << 15 };

struct token {
    u32 tag, block[4];
};

struct version {
    u32 round_keys[44];
    u32 number, is_per_packet, group_mask[2];
    // One that is not used has a presence bit that no token has.
    struct {
        u32 presence, shift, mask;
    } measures[MEASURES];
};

struct control {
    // Groups go into one half of the table while the other is read.
    u32 half, generation;
    u32 tables[5][256];
};

struct group {
    u64 count;
    struct {
        u64 count, sum, min, max;
    } measures[MEASURES];
};

// One block of the filter, in each of two generations.
struct blocks {
    struct {
        u64 generation, words[FILTER_WORDS];
    } of[2];
};

struct totals {
    u64 tokens, repeats, tabled, lost;
};

MAP(versions, HASH, 256, u32, struct version);
MAP(control, ARRAY, 1, u32, struct control);
MAP(filter, ARRAY, FILTER_BLOCKS, u32, struct blocks);
MAP(groups, PERCPU_HASH, GROUPS, u64, struct group);
MAP(totals, PERCPU_ARRAY, 1, u32, struct totals);

struct {
    int (*type)[RINGBUF];
    int (*max_entries)[1 << 20];
} visits SECTION(".maps");

INLINE u32 be16(const u8 *bytes) { return bytes[0] << 8 | bytes[1]; }

// The UDP header of a frame, if it is one that starts a datagram.
INLINE u8 *find_udp(u8 *at, u8 *end) {
    if (at + 14 > end)
        return 0;
    u32 type = be16(at + 12);
    at += 14;
#pragma unroll
    for (int tags = 0; tags < 2 && (type == 0x8100 || type == 0x88a8); tags++) {
        if (at + 4 > end)
            return 0;
        type = be16(at + 2);
        at += 4;
    }
    if (type == 0x0800) {
        if (at + 20 > end || at[0] >> 4 != 4 || at[9] != 17 || (be16(at + 6) & 0x1fff))
            return 0;
        u32 length = (at[0] & 15) * 4;
        return length < 20 ? 0 : at + length;
    }
    if (type != 0x86dd || at + 40 > end || at[0] >> 4 != 6)
        return 0;
    u32 next = at[6];
    at += 40;
#pragma unroll
    for (int headers = 0; headers < 3 && (next == 0 || next == 43 || next == 60); headers++) {
        if (at + 2 > end)
            return 0;
        next = at[0];
        at += (at[1] + 1) * 8;
    }
    return next == 17 ? at : 0;
}

// The connection ID of an Initial packet of QUIC version 1, if it could be a token.
INLINE struct token *find_token(struct xdp_md *frame) {
    u8 *end = (u8 *)(long)frame->data_end, *udp = find_udp((u8 *)(long)frame->data, end);
    if (!udp || udp + 14 + sizeof(struct token) > end || be16(udp + 4) < 8 + 1200)
        return 0;
    u8 *quic = udp + 8;
    // The second bit is fixed, unless RFC 9287 lets a resuming client draw it at random.
    if ((quic[0] & 0xb0) != 0x80 || be16(quic + 1) != 0 || be16(quic + 3) != 1 || quic[5] != 20)
        return 0;
    return (struct token *)(quic + 6);
}

// Runs AES-128 on a token's block, and returns its packed features unless its check fails.
INLINE int open(const struct token *token, const u32 *keys, u32 (*t)[256], u64 *packed) {
    u32 s[4], next[4];
#pragma unroll
    for (int i = 0; i < 4; i++)
        s[i] = token->block[i] ^ keys[i];
#pragma unroll
    for (int round = 1; round <= 10; round++) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            u8 a = s[i], b = s[(i + 1) & 3] >> 8, c = s[(i + 2) & 3] >> 16,
               d = s[(i + 3) & 3] >> 24;
            next[i] = round < 10 ? t[0][a] ^ t[1][b] ^ t[2][c] ^ t[3][d]
                                 : t[4][a] | t[4][b] << 8 | t[4][c] << 16 | t[4][d] << 24;
        }
#pragma unroll
        for (int i = 0; i < 4; i++)
            s[i] = next[i] ^ keys[4 * round + i];
    }
    *packed = s[0] | (u64)(s[1] & 0xffff) << 32;
    return s[3] == 0;
}

// Whether the filter has a token from this generation or the last. It has it from now on.
INLINE int is_repeat(struct blocks *blocks, u64 hash, u64 generation) {
    __typeof__(blocks->of[0]) *now = &blocks->of[generation & 1],
                              *then = &blocks->of[~generation & 1];
    u64 keep = now->generation == generation ? ~0ull : 0, in_now = 1;
    u64 in_then = then->generation + 1 == generation;
    now->generation = generation;
#pragma unroll
    for (int i = 0; i < FILTER_WORDS; i++) {
        u64 bit = hash >> 6 * i & 63, word = now->words[i] & keep;
        in_now &= word >> bit;
        in_then &= then->words[i] >> bit;
        now->words[i] = word | 1ull << bit;
    }
    return in_now | in_then;
}

// Adds a visit to its group, unless the table is full.
INLINE int tabulate(const struct version *version, u64 packed, u64 half) {
    u64 mask = version->group_mask[0] | (u64)version->group_mask[1] << 32;
    u64 key = half << 63 | (u64)version->number << 48 | (packed & mask);
    struct group *group = lookup(&groups, &key);
    if (!group) {
        struct group empty = {};
        update(&groups, &key, &empty, NO_EXIST);
        if (!(group = lookup(&groups, &key)))
            return 0;
    }
    group->count++;
#pragma unroll
    for (int i = 0; i < MEASURES; i++) {
        if (!(packed >> (version->measures[i].presence & 63) & 1))
            continue;
        u64 value = packed >> (version->measures[i].shift & 63) & version->measures[i].mask;
        if (!group->measures[i].count++ || value < group->measures[i].min)
            group->measures[i].min = value;
        if (value > group->measures[i].max)
            group->measures[i].max = value;
        group->measures[i].sum += value;
    }
    return 1;
}

INLINE void examine(struct xdp_md *frame, int counts) {
    struct token *token = find_token(frame);
    if (!token)
        return;
    u32 zero = 0, tag = token->tag, place = token->block[2] % FILTER_BLOCKS;
    struct version *version = lookup(&versions, &tag);
    struct control *now = lookup(&control, &zero);
    struct totals *own = lookup(&totals, &zero);
    u64 packed;
    if (!version || !now || !own || !open(token, version->round_keys, now->tables, &packed))
        return;
    if (!counts) {
        own->tokens++;
        return;
    }
    // A token's block is as good as random, so it is its own hash.
    struct blocks *blocks = lookup(&filter, &place);
    if (!blocks ||
        is_repeat(blocks, token->block[0] | (u64)token->block[1] << 32, now->generation)) {
        own->repeats++;
        return;
    }
    own->tokens++;
    u64 visit = (u64)version->number << 48 | packed;
    if (version->is_per_packet && ring_output(&visits, &visit, sizeof visit, 0) == 0)
        return;
    if (tabulate(version, packed, now->half))
        own->tabled++;
    else
        own->lost++;
}

SECTION("xdp") int sworn_switch(struct xdp_md *frame) {
    examine(frame, 1);
    return XDP_PASS;
}

// The rest is for `scripts/bench switch`. The kernel repeats one frame, so each run first gives
// the frame the next token of a stock.

enum { STOCK = 1 << 15, TOKEN_AT = 14 + 20 + 8 + 6 };

MAP(stock, ARRAY, STOCK, u32, struct token);

INLINE int trial(struct xdp_md *frame, int counts) {
    u32 zero = 0;
    struct totals *own = lookup(&totals, &zero);
    u32 place = own ? (own->tokens + own->repeats) % STOCK : 0;
    struct token *next = lookup(&stock, &place), *token = (void *)(long)frame->data + TOKEN_AT;
    if (next && (void *)(token + 1) <= (void *)(long)frame->data_end) {
        *token = *next;
        examine(frame, counts);
    }
    return XDP_PASS;
}

SECTION("xdp") int trial_open(struct xdp_md *frame) { return trial(frame, 0); }

SECTION("xdp") int trial_count(struct xdp_md *frame) { return trial(frame, 1); }

char licence[] SECTION("license") = "MIT OR Apache-2.0";
