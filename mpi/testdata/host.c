/* mpirun -n 1 host habits|churn COUNT|relay|ENDING
 *
 * Does what a program may do to its own process, while the engine works in it. The rank sends to itself. */
#include "program.h"
#include <dirent.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

static void work(int messages, int first_tag, MPI_Comm comm) {
    enum { BATCH = 8 };
    MPI_Request sends[BATCH];
    MPI_Status status;
    int values[BATCH], got;
    for (int done = 0; done < messages; done += BATCH) {
        for (int i = 0; i < BATCH; i++) {
            values[i] = first_tag + done + i;
            MPI_Isend(&values[i], 1, MPI_INT, 0, values[i], comm, &sends[i]);
        }
        for (int i = 0; i < BATCH; i++) {
            MPI_Probe(ANY, MPI_ANY_TAG, comm, &status);
            MPI_Recv(&got, 1, MPI_INT, ANY, status.MPI_TAG, comm, &status);
            CHECK(got == values[i]);
        }
        for (int i = 0; i < BATCH; i++)
            MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
    }
}

static volatile sig_atomic_t caught[NSIG];
static sigjmp_buf recovery;

/* It needs more stack than Go gives a goroutine, or a handler. To overrun a signal stack does not always crash, so it
 * looks first. */
static void count_signal(int number) {
    volatile char frame[1 << 17];
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && !(stack.ss_flags & SS_DISABLE) && stack.ss_size < sizeof frame)
        abort();
    for (int i = 0; i < LENGTH(frame); i += 512)
        frame[i] = 1;
    caught[number]++;
}

static void recover(int number) {
    caught[number]++;
    siglongjmp(recovery, 1);
}

static void handle(int number, void (*handler)(int)) {
    CHECK(!sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL));
}

static void write_to_nobody(void) {
    int ends[2];
    CHECK(!pipe(ends));
    close(ends[0]);
    CHECK(write(ends[1], "", 1) < 0 && errno == EPIPE);
    close(ends[1]);
}

static void touch_a_bad_page(void) {
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

static void divide_by_zero(void) {
    static volatile double zero;
    zero = 1 / zero;
}

/* Returns how a child ended, as a shell would say it. */
static int in_a_child(void (*act)(void)) {
    int status;
    fflush(stdout);
    pid_t child = fork();
    if (!child)
        act(), _exit(0);
    CHECK(waitpid(child, &status, 0) == child);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void exit_with_3(void) { exit(3); }

static void under_a_fast_timer(int timer, int number) {
    setitimer(timer, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (int rounds = 0; rounds < 20 || caught[number] < 20; rounds++)
        work(1000, 0, WORLD);
    setitimer(timer, &(struct itimerval){0}, NULL);
}

/* The kernel may give a signal for the process to any thread that does not block it. */
static void signal_every_thread(int number) {
    handle(number, count_signal);
    DIR *threads = opendir("/proc/self/task");
    CHECK(threads);
    for (struct dirent *thread; (thread = readdir(threads));)
        if (thread->d_name[0] != '.')
            CHECK(!tgkill(getpid(), (pid_t)strtol(thread->d_name, NULL, 10), number) || errno == ESRCH);
    closedir(threads);
}

/* Asks the kernel itself, whose record begins with the handler and the flags. */
static int runs_on_a_signal_stack(int number) {
    unsigned long action[4];
    CHECK(!syscall(SYS_rt_sigaction, number, NULL, action, NSIG / 8));
    return !!(action[1] & SA_ONSTACK);
}

/* The program sees the action that it asked for. Under the engine, a handler runs on a signal stack even so. */
static void show_action(int number) {
    struct sigaction action;
    for (int i = 0; i < 2; i++)
        CHECK(!sigaction(number, NULL, &action));
    int handled = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
    int shown = action.sa_flags & (SA_ONSTACK | SA_RESTART | SA_NODEFER);
    printf("signal %d: handled %d, flags %#x\n", number, handled, shown);
    CHECK(runs_on_a_signal_stack(number) == (shown & SA_ONSTACK || (handled && getenv("FAIRMATCH_POLICY"))));
}

sighandler_t bsd_signal(int number, sighandler_t handler);

static void install_handlers_in_every_way(void) {
    sighandler_t (*const ways[])(int, sighandler_t) = {signal, bsd_signal, sysv_signal, __sysv_signal};
    show_action(SIGUSR1), show_action(SIGRTMAX), show_action(SIGXFSZ);
    for (int i = 0; i < LENGTH(ways); i++) {
        CHECK(ways[i](SIGRTMAX, i % 2 ? SIG_IGN : SIG_DFL) == count_signal);
        show_action(SIGRTMAX);
        CHECK(ways[i](SIGRTMAX, count_signal) != SIG_ERR && ways[i](SIGKILL, count_signal) == SIG_ERR);
        show_action(SIGRTMAX);
    }
    struct sigaction own = {.sa_handler = count_signal, .sa_flags = SA_ONSTACK}, old = own;
    CHECK(sigaction(0, &own, &old) && sigaction(NSIG, &own, &old) && sigaction(SIGKILL, &own, &old));
    CHECK(!sigaction(SIGRTMAX, &own, &old) && !(old.sa_flags & SA_ONSTACK));
    show_action(SIGRTMAX);
}

/* The engine's threads wake seldom, and the program's own as it asked. */
static void show_timer_slack(void) {
    int readable = 0, slack = 0;
    DIR *threads = opendir("/proc/self/task");
    CHECK(threads);
    for (struct dirent *thread; (thread = readdir(threads));) {
        char text[512];
        snprintf(text, sizeof text, "/proc/%s/timerslack_ns", thread->d_name);
        FILE *file = fopen(text, "r");
        if (file && fgets(text, sizeof text, file))
            readable++, slack += strcmp(text, "2000000\n") == 0;
        if (file)
            fclose(file);
    }
    closedir(threads);
    CHECK(slack > 0 || readable <= 1 || !getenv("FAIRMATCH_POLICY"));
    printf("timer slack %d\n", prctl(PR_GET_TIMERSLACK));
}

static void habits_before_init(const sigset_t *blocked) {
    CHECK(!dlerror());
    pthread_sigmask(SIG_BLOCK, blocked, NULL);
    sigset_t ignored; /* by default, so that to set its action again would discard it */
    sigemptyset(&ignored), sigaddset(&ignored, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, &ignored, NULL);
    raise(SIGWINCH);
    handle(SIGRTMAX, count_signal);
    CHECK(!runs_on_a_signal_stack(SIGRTMAX));
    prctl(PR_SET_TIMERSLACK, 12345);
    handle(SIGALRM, count_signal), handle(SIGUSR1, count_signal), handle(SIGURG, count_signal);
    handle(SIGPIPE, count_signal), handle(SIGSEGV, recover);
}

static void habits(const sigset_t *blocked) {
    sigset_t pending;
    CHECK(!sigpending(&pending) && sigismember(&pending, SIGWINCH));
    show_timer_slack();
    install_handlers_in_every_way();
    under_a_fast_timer(ITIMER_REAL, SIGALRM);
    handle(SIGPROF, count_signal), handle(SIGINT, count_signal), handle(SIGFPE, recover);
    under_a_fast_timer(ITIMER_PROF, SIGPROF);

    raise(SIGUSR1), raise(SIGINT), raise(SIGURG);
    write_to_nobody();
    handle(SIGPIPE, SIG_IGN);
    write_to_nobody();
    if (!sigsetjmp(recovery, 1))
        touch_a_bad_page();
    printf("caught USR1 %d, INT %d, URG %d, PIPE %d, SEGV %d\n", caught[SIGUSR1], caught[SIGINT], caught[SIGURG],
           caught[SIGPIPE], caught[SIGSEGV]);

    signal_every_thread(SIGCHLD), signal_every_thread(SIGPROF), signal_every_thread(SIGURG);

    /* Any thread that did not block these would take them, and end the process. */
    for (int number = 1, got; number < NSIG; number++)
        if (sigismember(blocked, number)) {
            kill(getpid(), number);
            work(1000, 0, WORLD);
            CHECK(!sigwait(blocked, &got));
            printf("waited for signal %d\n", got);
        }

    printf("a child's exit: %d\n", in_a_child(exit_with_3));
    handle(SIGSEGV, SIG_DFL);
    printf("a child's fault: %d\n", in_a_child(touch_a_bad_page));
    fflush(stdout);
    printf("system: %d\n", WEXITSTATUS(system("echo a shell | cat; grep SigBlk /proc/self/status; exit 4")));
    printf("other children: %d\n", waitpid(-1, NULL, WNOHANG));

    /* Long enough for the figures to be written meanwhile. */
    feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);
    fesetround(FE_UPWARD);
    if (!sigsetjmp(recovery, 1)) {
        for (int i = 0; i < 12; i++, usleep(100000))
            work(100, 0, WORLD);
        printf("traps %#x, rounding %#x\n", fegetexcept(), fegetround());
        divide_by_zero();
    }
    printf("caught FPE %d\n", caught[SIGFPE]);
}

static void churn(int count) {
    work(8 * count, 0, WORLD);
    for (int i = 0; i < count; i++) {
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        work(8, i, comm);
        MPI_Comm_free(&comm);
    }
}

enum { OWN_STACK_BYTES = 1 << 18 };

/* A thread keeps its mask, and any signal stack of its own. It returns the stack that it has. */
static void *churn_a_little(void *own_stack) {
    sigset_t mask;
    stack_t stack;
    sigfillset(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (own_stack)
        sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = OWN_STACK_BYTES}, NULL);
    churn(4);
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    CHECK(sigismember(&mask, SIGSEGV) && sigismember(&mask, SIGURG));
    CHECK(!sigaltstack(NULL, &stack) && stack.ss_size >= OWN_STACK_BYTES && (!own_stack || stack.ss_sp == own_stack));
    return stack.ss_sp;
}

/* Many threads, of which each ends before the next starts. Another thread may map what one gave back, but not always.
 */
static void relay(void) {
    static char own_stack[OWN_STACK_BYTES];
    int stacks_given_back = 0;
    for (int i = 0; i < 200; i++) {
        pthread_t thread;
        void *stack;
        CHECK(!pthread_create(&thread, NULL, churn_a_little, i % 2 ? own_stack : NULL) &&
              !pthread_join(thread, &stack));
        stacks_given_back += i % 2 == 0 && msync(stack, 1, MS_ASYNC) != 0;
    }
    CHECK(stacks_given_back > 50);
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
#define ASKED(name) (strcmp(argv[1], name) == 0)
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGHUP), sigaddset(&blocked, SIGUSR2), sigaddset(&blocked, SIGTERM);
    if (ASKED("habits"))
        habits_before_init(&blocked);
    if (ASKED("trap"))
        feenableexcept(FE_DIVBYZERO);
    if (ASKED("relay"))
        MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &(int){0});
    else
        MPI_Init(&argc, &argv);
    work(16, 0, WORLD);
    printf("worked\n");
    fflush(stdout);

    if (ASKED("habits"))
        habits(&blocked);
    if (ASKED("churn"))
        churn((int)strtol(argv[2], NULL, 10));
    if (ASKED("relay"))
        relay();
    if (ASKED("abort"))
        MPI_Abort(WORLD, 7);
    if (ASKED("exit"))
        exit(5);
    if (ASKED("fault"))
        touch_a_bad_page();
    if (ASKED("trap"))
        divide_by_zero();
    if (ASKED("pipe"))
        write_to_nobody();
    if (ASKED("term"))
        kill(getpid(), SIGTERM), pause();
    MPI_Finalize();
    return ASKED("return") ? 3 : 0;
}
