//! The C library, a row for each set of functions that one description fits. The runtime compiles this file too.
//!
//! A row is `names (roles) -> result = method;`, in the terms of `description.rs`.

use super::description::{Description, functions};

functions! {
    Memory {
        // <math.h>
        acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor log log10 log1p log2
            logb nearbyint rint round sin sinh tan tanh tgamma trunc (Double) -> Double = Math;
        acosf acoshf asinf asinhf atanf atanhf cbrtf ceilf cosf coshf erff erfcf expf exp2f expm1f floorf logf
            log10f log1pf log2f logbf nearbyintf rintf roundf sinf sinhf tanf tanhf tgammaf truncf
            (Float) -> Float = Math;
        atan2 fdim fmax fmin fmod hypot nextafter pow remainder (Double, Double) -> Double = Math;
        atan2f fdimf fmaxf fminf fmodf hypotf nextafterf powf remainderf (Float, Float) -> Float = Math;
        fma (Double, Double, Double) -> Double = Math;
        fmaf (Float, Float, Float) -> Float = Math;
        ldexp scalbn (Double, Int) -> Double = Math;
        ldexpf scalbnf (Float, Int) -> Float = Math;
        ilogb (Double) -> Int = Math;
        ilogbf (Float) -> Int = Math;
        lrint llrint lround llround (Double) -> Long = Math;
        lrintf llrintf lroundf llroundf (Float) -> Long = Math;
        fabs (Double) -> Double = Magnitude;
        fabsf (Float) -> Float = Magnitude;
        copysign (Double, Double) -> Double = CopySign;
        copysignf (Float, Float) -> Float = CopySign;
        sqrt (Double) -> Double = SquareRoot;
        sqrtf (Float) -> Float = SquareRoot;
        frexp (Double, Updates(Bytes(4))) -> Double;
        frexpf (Float, Updates(Bytes(4))) -> Float;
        modf (Double, Updates(Bytes(8))) -> Double;
        modff (Float, Updates(Bytes(4))) -> Float;

        // <string.h> and <strings.h>
        memcpy (Out, In, Size) -> Pointer(Made) = Memcpy;
        memmove (Out, In, Size) -> Pointer(Made) = Memmove;
        memset (Out, Int, Size) -> Pointer(Made) = Memset;
        __memcpy_chk (Out, In, Size, Size) -> Pointer(Made) = CopyBytes;
        __memmove_chk (Out, In, Size, Size) -> Pointer(Made) = MoveBytes;
        __memset_chk (Out, Int, Size, Size) -> Pointer(Made) = FillBytes;
        mempcpy __mempcpy (Out, In, Size) -> Pointer(Made) = CopyBytesToEnd;
        __mempcpy_chk (Out, In, Size, Size) -> Pointer(Made) = CopyBytesToEnd;
        memccpy (Out, In, Int, Size) -> Pointer(Made) = CopyBytesUntil;
        bcopy (In, Out, Size) = MoveBytesFrom;
        bzero explicit_bzero (Out, Size) = ZeroBytes;
        __explicit_bzero_chk (Out, Size, Size) = ZeroBytes;
        memcmp bcmp (In, In, Size) -> Int = CompareBytes;
        memchr (In, Int, Size) -> Pointer(Made) = FindByte;
        memrchr (Reads(By(2)), Int, Size) -> Pointer(Within(0));
        memmem (Reads(By(1)), Size, Reads(By(3)), Size) -> Pointer(Within(0));
        strlen (In) -> Size = Length;
        strnlen (In, Size) -> Size = LengthUpTo;
        strcmp (In, In) -> Int = Compare;
        strncmp (In, In, Size) -> Int = CompareUpTo;
        strcasecmp (In, In) -> Int = CompareFolded;
        strncasecmp (In, In, Size) -> Int = CompareFoldedUpTo;
        strchr index (In, Int) -> Chars(Made) = FindLetter;
        strchrnul (In, Int) -> Chars(Made) = FindLetterOrEnd;
        strrchr rindex (Text, Int) -> Chars(Within(0));
        strstr (In, In) -> Chars(Made) = FindText;
        strpbrk (In, In) -> Chars(Made) = FindAny;
        strspn (In, In) -> Size = Span;
        strcspn (In, In) -> Size = SpanUntil;
        strcpy (Out, In) -> Chars(Made) = CopyText;
        __strcpy_chk (Out, In, Size) -> Chars(Made) = CopyText;
        stpcpy __stpcpy (Out, In) -> Chars(Made) = CopyTextToEnd;
        __stpcpy_chk (Out, In, Size) -> Chars(Made) = CopyTextToEnd;
        strncpy (Out, In, Size) -> Chars(Made) = CopyPadded;
        __strncpy_chk (Out, In, Size, Size) -> Chars(Made) = CopyPadded;
        stpncpy (Out, In, Size) -> Chars(Made) = CopyPaddedToEnd;
        __stpncpy_chk (Out, In, Size, Size) -> Chars(Made) = CopyPaddedToEnd;
        strcat (Out, In) -> Chars(Made) = Append;
        __strcat_chk (Out, In, Size) -> Chars(Made) = Append;
        strncat (Out, In, Size) -> Chars(Made) = AppendUpTo;
        __strncat_chk (Out, In, Size, Size) -> Chars(Made) = AppendUpTo;
        strdup __strdup (In) -> Chars(Made) = Duplicate;
        strndup __strndup (In, Size) -> Chars(Made) = DuplicateUpTo;
        strtok_r __strtok_r (Out | null, In, Out) -> Chars(Made) = TokenFrom;
        strsep (Out, In) -> Chars(Made) = Separate;

        // <stdlib.h>, <inttypes.h> and <malloc.h>
        malloc (Size) -> Pointer(Made) = Malloc;
        calloc (Size, Size) -> Pointer(Made) = Calloc;
        realloc (Out | null, Size) -> Pointer(Made) = Realloc;
        aligned_alloc memalign (Size, Size) -> Pointer(Made) = AlignedAlloc;
        free (Out | null) = Free;
        reallocarray (Out | null, Size, Size) -> Pointer(Made) = ResizeArray;
        posix_memalign (Out, Size, Size) -> Int = AllocateInto;
        malloc_usable_size (In | null) -> Size = UsableSize;
        abs (Int) -> Int = Magnitude;
        labs llabs imaxabs (Long) -> Long = Magnitude;
        atoi (Decimal) -> Int;
        atol atoll (Decimal) -> Long;
        atof (Real) -> Double;
        strtol strtoll strtoimax __isoc23_strtol __isoc23_strtoll __isoc23_strtoimax
            (Integer(2), End | null, Int) -> Long;
        strtoul strtoull strtoumax __isoc23_strtoul __isoc23_strtoull __isoc23_strtoumax
            (Integer(2), End | null, Int) -> Size;
        strtod (Real, End | null) -> Double;
        strtof (Real, End | null) -> Float;
        qsort (Out, Size, Size, Comparison(2)) = Sort;
        qsort_r (Out, Size, Size, Comparison(3), Address) = Sort;
        bsearch (Address, In, Size, Size, Comparison(2)) -> Pointer(Made) = Search;
    }

    Process {
        // `long double` in <math.h> and <stdlib.h>, which the interpreter has no way to pass to C
        acosl acoshl asinl asinhl atanl atanhl cbrtl ceill cosl coshl erfl erfcl expl exp2l expm1l fabsl floorl
            lgammal logl log10l log1pl log2l logbl nearbyintl rintl roundl sinl sinhl sqrtl tanl tanhl tgammal
            truncl (LongDouble) -> LongDouble;
        atan2l copysignl fdiml fmaxl fminl fmodl hypotl nextafterl nexttowardl powl remainderl
            (LongDouble, LongDouble) -> LongDouble;
        fmal (LongDouble, LongDouble, LongDouble) -> LongDouble;
        ldexpl scalbnl (LongDouble, Int) -> LongDouble;
        scalblnl (LongDouble, Long) -> LongDouble;
        ilogbl (LongDouble) -> Int;
        lrintl llrintl lroundl llroundl (LongDouble) -> Long;
        nexttoward (Double, LongDouble) -> Double;
        nexttowardf (Float, LongDouble) -> Float;
        frexpl (LongDouble, Updates(Bytes(4))) -> LongDouble;
        modfl (LongDouble, Updates(Bytes(16))) -> LongDouble;
        remquol (LongDouble, LongDouble, Updates(Bytes(4))) -> LongDouble;
        strtold (Real, End | null) -> LongDouble;

        // <string.h>
        strtok (Out | null, In) -> Chars(Made) = Token;
        strcoll strverscmp (Text, Text) -> Int;
        strcasestr (Text, Text) -> Chars(Within(0));
        strxfrm (Writes(By(2), Terminated), Text, Size) -> Size;
        strerror strsignal (Int) -> Chars(Library);
        __xpg_strerror_r (Int, Writes(By(2), Terminated), Size) -> Int;

        // <ctype.h>, <errno.h>, <assert.h> and <locale.h>
        isalnum isalpha isblank iscntrl isdigit isgraph islower isprint ispunct isspace isupper isxdigit tolower
            toupper (Int) -> Int;
        __errno_location __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc () -> Pointer(Library) = Location;
        __assert_fail (Text, Text, Int, Text | null);
        setlocale (Int, Text | null) -> Chars(Library);

        // <stdlib.h>
        abort ();
        exit _exit _Exit srand srandom (Int);
        rand () -> Int;
        random () -> Long;
        rand_r (Locks(4)) -> Int;
        getenv secure_getenv (Text) -> Chars(Library);
        setenv (Text, Text, Int) -> Int;
        unsetenv (Text) -> Int;
        putenv (Kept) -> Int;
        system (Text | null) -> Int;
        mkstemp mkstemp64 (Template) -> Int;
        mkostemp mkostemp64 mkstemps mkstemps64 (Template, Int) -> Int;
        mkdtemp (Template) -> Chars(Within(0));
        realpath (Text, Writes(Bytes(4096), Terminated) | null) -> Chars(GivenOrNew(1));
        __realpath_chk (Text, Writes(Bytes(4096), Terminated), Size) -> Chars(Within(1));

        // <setjmp.h> and <ucontext.h>
        setjmp _setjmp (Out) -> Int = SetJump;
        sigsetjmp __sigsetjmp (Out, Int) -> Int = SetJump;
        longjmp _longjmp siglongjmp __longjmp_chk (In, Int) = LongJump;
        getcontext (Kept) -> Int = ReturnsTwice;
        setcontext (Kept) -> Int = Unchecked;
        swapcontext (Kept, Kept) -> Int = ReturnsTwice;
        makecontext (Kept, Function, Int, Rest) = Unchecked;
        vfork () -> Int = ReturnsTwice;

        // <stdio.h>
        fopen fopen64 popen (Text, Text) -> Pointer(Library);
        freopen freopen64 (Text | null, Text, Handle) -> Pointer(Library);
        fdopen (Int, Text) -> Pointer(Library);
        fmemopen (Kept | null, Size, Text) -> Pointer(Library);
        fclose pclose feof ferror fileno fgetc getc fgetc_unlocked getc_unlocked (Handle) -> Int;
        fflush fflush_unlocked (Handle | null) -> Int;
        clearerr rewind flockfile funlockfile (Handle);
        fputc putc ungetc fputc_unlocked putc_unlocked (Int, Handle) -> Int;
        getchar () -> Int;
        putchar (Int) -> Int;
        puts remove (Text) -> Int;
        perror (Text | null);
        rename (Text, Text) -> Int;
        tmpnam (Writes(Bytes(20), Terminated) | null) -> Chars(Within(0));
        fputs fputs_unlocked (Text, Handle) -> Int;
        fgets fgets_unlocked (Out, Int, Handle) -> Chars(Made) = ReadLineUpTo;
        __fgets_chk (Out, Size, Int, Handle) -> Chars(Made) = ReadLineUpTo;
        fread fread_unlocked (Writes(Times(1, 2), Items(1)), Size, Size, Handle) -> Size;
        __fread_chk (Writes(Times(2, 3), Items(2)), Size, Size, Size, Handle) -> Size;
        fwrite fwrite_unlocked (Moves(Times(1, 2)), Size, Size, Handle) -> Size;
        getline (Out, Out, Handle) -> Long = ReadLine;
        getdelim __getdelim (Out, Out, Int, Handle) -> Long = ReadLine;
        fseek fseeko fseeko64 (Handle, Long, Int) -> Int;
        ftell ftello ftello64 (Handle) -> Long;
        fgetpos fgetpos64 (Handle, Writes(Bytes(16), All)) -> Int;
        fsetpos fsetpos64 (Handle, Moves(Bytes(16))) -> Int;
        setbuf (Handle, Kept | null);
        setvbuf (Handle, Kept | null, Int, Size) -> Int;

        printf (Format, Rest) -> Int;
        vprintf (Format, List) -> Int;
        fprintf (Handle, Format, Rest) -> Int;
        vfprintf (Handle, Format, List) -> Int;
        dprintf __printf_chk (Int, Format, Rest) -> Int;
        vdprintf __vprintf_chk (Int, Format, List) -> Int;
        __fprintf_chk (Handle, Int, Format, Rest) -> Int;
        __vfprintf_chk (Handle, Int, Format, List) -> Int;
        __dprintf_chk (Int, Int, Format, Rest) -> Int;
        __vdprintf_chk (Int, Int, Format, List) -> Int;
        sprintf (Out, Format, Rest) -> Int = Print;
        vsprintf (Out, Format, List) -> Int = Print;
        __sprintf_chk (Out, Int, Size, Format, Rest) -> Int = Print;
        __vsprintf_chk (Out, Int, Size, Format, List) -> Int = Print;
        snprintf (Out, Size, Format, Rest) -> Int = PrintUpTo;
        vsnprintf (Out, Size, Format, List) -> Int = PrintUpTo;
        __snprintf_chk (Out, Size, Int, Size, Format, Rest) -> Int = PrintUpTo;
        __vsnprintf_chk (Out, Size, Int, Size, Format, List) -> Int = PrintUpTo;
        asprintf (Out, Format, Rest) -> Int = PrintNew;
        vasprintf (Out, Format, List) -> Int = PrintNew;
        __asprintf_chk (Out, Int, Format, Rest) -> Int = PrintNew;
        __vasprintf_chk (Out, Int, Format, List) -> Int = PrintNew;

        scanf __isoc99_scanf __isoc23_scanf (Pattern, Rest) -> Int = Scan;
        vscanf __isoc99_vscanf __isoc23_vscanf (Pattern, List) -> Int = Scan;
        fscanf __isoc99_fscanf __isoc23_fscanf (Handle, Pattern, Rest) -> Int = Scan;
        vfscanf __isoc99_vfscanf __isoc23_vfscanf (Handle, Pattern, List) -> Int = Scan;
        sscanf __isoc99_sscanf __isoc23_sscanf (Text, Pattern, Rest) -> Int = Scan;
        vsscanf __isoc99_vsscanf __isoc23_vsscanf (Text, Pattern, List) -> Int = Scan;

        // <syslog.h>
        syslog (Int, Format, Rest);

        // <unistd.h>, <fcntl.h>, <dirent.h>, <poll.h> and <sys/*.h>
        close isatty dup fsync (Int) -> Int;
        lseek lseek64 (Int, Long, Int) -> Long;
        mmap mmap64 (Kept | null, Size, Int, Int, Int, Long) -> Pointer(Library) = MapMemory;
        open open64 (Text, Int, Rest) -> Int;
        openat openat64 (Int, Text, Int, Rest) -> Int;
        creat creat64 access mkdir chmod mkfifo __open_2 __open64_2 (Text, Int) -> Int;
        unlink rmdir chdir (Text) -> Int;
        link symlink (Text, Text) -> Int;
        chown lchown (Text, Int, Int) -> Int;
        truncate truncate64 (Text, Long) -> Int;
        unlinkat mkdirat (Int, Text, Int) -> Int;
        read (Int, Writes(By(2), Counted), Size) -> Long;
        __read_chk (Int, Writes(By(2), Counted), Size, Size) -> Long;
        pread pread64 (Int, Writes(By(2), Counted), Size, Long) -> Long;
        __pread_chk __pread64_chk (Int, Writes(By(2), Counted), Size, Long, Size) -> Long;
        write (Int, Moves(By(2)), Size) -> Long;
        pwrite pwrite64 (Int, Moves(By(2)), Size, Long) -> Long;
        recv (Int, Writes(By(2), Counted), Size, Int) -> Long;
        send (Int, Moves(By(2)), Size, Int) -> Long;
        readlink (Text, Writes(By(2), Counted), Size) -> Long;
        __readlink_chk (Text, Writes(By(2), Counted), Size, Size) -> Long;
        getrandom (Writes(By(1), Counted), Size, Int) -> Long;
        getentropy (Writes(By(1), All), Size) -> Int;
        gethostname (Writes(By(1), Terminated), Size) -> Int;
        pipe (Writes(Bytes(8), All)) -> Int;
        pipe2 (Writes(Bytes(8), All), Int) -> Int;
        getcwd (Writes(By(1), Terminated) | null, Size) -> Chars(GivenOrNew(0));
        __getcwd_chk (Writes(By(1), Terminated), Size, Size) -> Chars(Within(0));
        execv execvp (Text, Texts) -> Int;
        execve (Text, Texts, Texts | null) -> Int;
        wait (Writes(Bytes(4), All) | null) -> Int;
        waitpid (Int, Writes(Bytes(4), All) | null, Int) -> Int;
        poll (Updates(Each(1, 8)), Size, Int) -> Int;
        stat stat64 lstat lstat64 (Text, Writes(Bytes(144), All)) -> Int;
        fstat fstat64 getrusage (Int, Writes(Bytes(144), All)) -> Int;
        fstatat fstatat64 (Int, Text, Writes(Bytes(144), All), Int) -> Int;
        utime (Text, Reads(Bytes(16)) | null) -> Int;
        utimes (Text, Reads(Bytes(32)) | null) -> Int;
        opendir (Text) -> Pointer(Library);
        readdir readdir64 (Handle) -> Pointer(Library);
        closedir (Handle) -> Int;

        // <time.h> and <sys/time.h>
        clock () -> Long;
        time (Writes(Bytes(8), All) | null) -> Long;
        clock_gettime clock_getres (Int, Writes(Bytes(16), All) | null) -> Int;
        timespec_get (Writes(Bytes(16), All), Int) -> Int;
        gettimeofday (Writes(Bytes(16), All) | null, Writes(Bytes(8), All) | null) -> Int;
        nanosleep (Reads(Bytes(16)), Updates(Bytes(16)) | null) -> Int;
        setitimer (Int, Reads(Bytes(32)) | null, Writes(Bytes(32), All) | null) -> Int;
        gmtime localtime (Reads(Bytes(8))) -> Pointer(Library);
        gmtime_r localtime_r (Reads(Bytes(8)), Writes(Bytes(56), Time)) -> Pointer(Within(1));
        mktime timegm (Writes(Bytes(56), Time)) -> Long;
        ctime (Reads(Bytes(8))) -> Chars(Library);
        ctime_r (Reads(Bytes(8)), Writes(Bytes(26), Terminated)) -> Chars(Within(1));
        asctime (Moves(Bytes(56))) -> Chars(Library);
        asctime_r (Moves(Bytes(56)), Writes(Bytes(26), Terminated)) -> Chars(Within(1));
        strftime (Writes(By(1), Terminated), Size, Text, Moves(Bytes(56))) -> Size;

        // <pthread.h> and <semaphore.h>
        pthread_create (Updates(Bytes(8)), Moves(Bytes(56)) | null, Start, Address) -> Int = CreateThread;
        pthread_join (Size, Out | null) -> Int = JoinThread;
        pthread_exit (Address) = ExitThread;
        pthread_once (Locks(4), Function) -> Int;
        pthread_key_create (Updates(Bytes(4)), Function | null) -> Int;
        pthread_setspecific (Int, Address) -> Int;
        pthread_getspecific (Int) -> Pointer(Library);
        pthread_attr_init (Updates(Bytes(56))) -> Int;
        pthread_attr_destroy (Locks(56)) -> Int;
        pthread_attr_setdetachstate (Locks(56), Int) -> Int;
        pthread_attr_setstacksize (Locks(56), Size) -> Int;
        pthread_mutexattr_init pthread_condattr_init (Updates(Bytes(4))) -> Int;
        pthread_mutexattr_destroy pthread_condattr_destroy (Locks(4)) -> Int;
        pthread_mutexattr_settype pthread_condattr_setclock (Locks(4), Int) -> Int;
        pthread_mutex_init (Updates(Bytes(40)), Reads(Bytes(4)) | null) -> Int;
        pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock pthread_mutex_destroy (Locks(40)) -> Int;
        pthread_mutex_timedlock (Locks(40), Reads(Bytes(16))) -> Int;
        pthread_cond_init (Updates(Bytes(48)), Reads(Bytes(4)) | null) -> Int;
        pthread_cond_signal pthread_cond_broadcast pthread_cond_destroy (Locks(48)) -> Int;
        pthread_cond_wait (Locks(48), Locks(40)) -> Int;
        pthread_cond_timedwait (Locks(48), Locks(40), Reads(Bytes(16))) -> Int;
        pthread_rwlock_init (Updates(Bytes(56)), Reads(Bytes(8)) | null) -> Int;
        pthread_rwlock_rdlock pthread_rwlock_tryrdlock pthread_rwlock_wrlock pthread_rwlock_trywrlock
            pthread_rwlock_unlock pthread_rwlock_destroy (Locks(56)) -> Int;
        pthread_barrier_init (Updates(Bytes(32)), Reads(Bytes(4)) | null, Int) -> Int;
        pthread_barrier_wait pthread_barrier_destroy sem_wait sem_trywait sem_post sem_destroy (Locks(32)) -> Int;
        pthread_spin_init (Updates(Bytes(4)), Int) -> Int;
        pthread_spin_lock pthread_spin_trylock pthread_spin_unlock pthread_spin_destroy (Locks(4)) -> Int;
        sem_init (Updates(Bytes(32)), Int, Int) -> Int;

        // <threads.h>
        mtx_init (Updates(Bytes(40)), Int) -> Int;
        mtx_lock mtx_trylock mtx_unlock (Locks(40)) -> Int;
        mtx_timedlock (Locks(40), Reads(Bytes(16))) -> Int;
        mtx_destroy (Locks(40));
        cnd_init (Updates(Bytes(48))) -> Int;
        cnd_signal cnd_broadcast (Locks(48)) -> Int;
        cnd_wait (Locks(48), Locks(40)) -> Int;
        cnd_timedwait (Locks(48), Locks(40), Reads(Bytes(16))) -> Int;
        cnd_destroy (Locks(48));
    }
}
