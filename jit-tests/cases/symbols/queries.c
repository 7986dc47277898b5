#define QUERIED __weak__
#if !__has_attribute(QUERIED) || !__has_attribute(format) || !__has_builtin(__builtin_mul_overflow)
#error "not advertised"
#endif
#if __has_attribute(vector_size) || __has_attribute(__ifunc__) || __has_builtin(__builtin_shufflevector)
#error "advertised"
#endif

#pragma pack(push, outer, 1)
#pragma pack(push, 2)
#pragma pack(pop, outer)
struct natural { char c; long n; };

int main(void) {
    return sizeof(struct natural); // exits: 16
}
