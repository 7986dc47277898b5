//! Deep, long and damaged input gives a verified module or an error.

use crate::compile;

/// Text before, the two sides of one level with what lies innermost between them, and text after.
const NESTINGS: &[[&str; 5]] = &[
    ["int f(int a) { return ", "(", "a", ")", "; }"],
    ["int f(int a) { return ", "- ", "a", "", "; }"],
    ["int x = ", "~", "1", "", ";"],
    ["int f(int a) { return ", "(int)", "a", "", "; }"],
    ["int f(int a) { return ", "sizeof ", "a", "", "; }"],
    ["int f(int a) { return ", "f(", "a", ")", "; }"],
    ["int f(int *a) { return ", "a[", "0", "]", "; }"],
    ["int f(int a) { return ", "a = ", "1", "", "; }"],
    ["int f(int a) { return ", "a ? ", "1", " : 2", "; }"],
    ["int f(int a) { return ", "({ ", "a", "; })", "; }"],
    ["int f(int a) { return ", "(int){", "a", "}", "; }"],
    ["int f(int a) { return ", "_Generic(a, int: ", "a", ")", "; }"],
    ["void f(int a) { ", "{", "a++;", "}", " }"],
    ["void f(int a) { ", "if (a) ", "a++;", "", " }"],
    ["void f(int a) { ", "while (a) ", "a--;", "", " }"],
    ["void f(int a) { ", "switch (a) case 1: ", "a--;", "", " }"],
    ["int x = ", "{", "1", "}", ";"],
    ["int ", "(", "x", ")", ";"],
    ["int ", "*", "x", "", ";"],
    ["int x", "[1]", "", "", ";"],
    ["void f(", "void (*)(", "int", ")", ");"],
    ["", "typeof(", "int", ")", " x;"],
    ["", "struct { ", "int a;", " } a;", ""],
    ["", "_Alignas(", "int", ") int", " x;"],
];

fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 << 10).spawn(test).unwrap().join().unwrap();
}

#[test]
fn nesting_is_accepted_up_to_a_limit() {
    on_small_stack(|| {
        for [before, open, inner, close, after] in NESTINGS {
            let nest =
                |depth| compile([before, &*open.repeat(depth), inner, &close.repeat(depth), after].concat());
            assert_eq!(nest(300).err(), None, "{open}");
            assert!(nest(3_000).err().is_none_or(|error| error.message.contains("limit")), "{open}");
            assert!(nest(10_001).is_err_and(|error| error.message.contains("limit")), "{open}");
        }
    });
}

#[test]
fn chains_have_no_limit() {
    on_small_stack(|| {
        for (before, link, after) in [
            ("int f(int a) { return a", " + a", "; }"),
            ("int x = 1", " + 1", ";"),
            ("int f(int a) { return a", " && a", "; }"),
            ("int f(int a) { return a", ", a", "; }"),
            ("int f(int a) { return ", "a ? 1 : ", "0; }"),
            ("void f(int a) { ", "if (a) a++; else ", "; }"),
            ("struct s { struct s *next; }; void *f(struct s *p) { return p", "->next", "; }"),
        ] {
            assert_eq!(compile([before, &link.repeat(12_000), after].concat()).err(), None, "{link}");
        }
    });
}

#[test]
fn types_that_share_parts_are_compared_once() {
    let level = |name, n| format!("typedef void {name}{}({name}{n} *, {name}{n} *);", n + 1);
    let levels: String = (0..80).map(|n| level("a", n) + &level("b", n)).collect();
    compile(format!("typedef void a0(void), b0(); {levels} a80 f; b80 f;")).unwrap();
}

/// Uses most of the language, with blanks between its tokens, and needs no preprocessor.
const SPECIMEN: &str = r#"
typedef struct node { struct node * next ; int bits : 3 , : 0 ; union { double real ; char text [ 4 ] ; } ; } node ;
enum { ONE = 1 , TWO } ; static const node table [ ] = { [ ONE ] = { 0 , 2 , { 1.5 } } , { . text = "ab" } } ;
extern long * cursor ; int old ( ) ; int printf ( const char * , ... ) ; void * start = & cursor ;
static node pick ( node left , const node * right , _Bool which ) { return which ? left : * right ; }
float sum ( int n , float grid [ n ] [ n ] ) { float total = 0 , row [ n ] ;
  for ( unsigned i = 0 ; i < n && ! ( total > 9 ) ; ++ i ) { row [ i ] = grid [ i ] [ 0 ] ; total += * row ; }
  return total + sizeof row ; }
int main ( ) { node one = { & one } , * p = & one ; int ( * call ) ( ) = old ; void * to = && end ;
  again : switch ( p -> bits ++ ) { case ONE ... 4 : goto again ; default : break ; case - 1 : goto * to ; }
  do one = pick ( ( node ) { 0 } , table + TWO , p - & one ) ; while ( call ( one . real , 'c' ) >> 2 ) ;
  if ( p <= p -> next ) printf ( "%d" , ( { char c = ~ * cursor ; c ? : _Generic ( c , char : 1 ) ; } ) ) ;
  else cursor -= ( long ) p % 8 ; end : return ( void ) 0 , p != 0 ; }
"#;

#[test]
fn damaged_programs_verify_or_are_refused() {
    compile(SPECIMEN).unwrap();
    let tokens: Vec<_> = SPECIMEN.split_whitespace().collect();
    let mut state = 1u64;
    let mut below = |end: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % end
    };
    let is_word = |token: &str| token.starts_with(|first: char| first.is_alphanumeric());
    let mut accepted = 0;
    for _ in 0..ROUNDS {
        let mut damaged = tokens.clone();
        for _ in 0..=below(2) {
            let (at, other) = (below(tokens.len()), tokens[below(tokens.len())]);
            match below(4) {
                0 => damaged[at] = "",
                1 => damaged.insert(at, other),
                _ if is_word(damaged[at]) == is_word(other) => damaged[at] = other,
                _ => {}
            }
        }
        accepted += usize::from(damaged != tokens && compile(damaged.join(" ")).is_ok());
    }
    assert!(accepted > ROUNDS / 50, "only {accepted} reached the last stage");
}

const ROUNDS: usize = 4_000;
