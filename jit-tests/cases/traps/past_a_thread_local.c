_Thread_local int row[4], count = 4;

int main(void) {
    return row[count]; // traps: *outside its allocation
}
