; The threads' side of sharing.py.
;
; `job` is a serial number * 65536 + threads * 256 + pieces. A piece's claim holds the last job for
; which it was taken, so a thread that is late cannot take a piece of a job that is over. Each
; variable has a cache line to itself.
;
; A job's table is (kernel, turns, step, size, threads * 256 + pieces, accesses), then the accesses.

@busy = global i64 0, align 64
@job = global i64 0, align 64
@table = global ptr null, align 64
@done = global i64 0, align 64
@failed = global i64 0, align 64
@claims = global [256 x [8 x i64]] zeroinitializer, align 64
@yield = global ptr null, align 64

define internal i1 @do_piece(ptr %table, i64 %piece, i64 %pieces) nounwind noinline {
  %words = load [6 x i64], ptr %table
  %kernel = load ptr, ptr %table
  %turns = extractvalue [6 x i64] %words, 1
  %step = extractvalue [6 x i64] %words, 2
  %size = extractvalue [6 x i64] %words, 3
  %next = add i64 %piece, 1
  %before = mul i64 %piece, %turns
  %first = udiv i64 %before, %pieces
  %begin = mul i64 %first, %step
  %through = mul i64 %next, %turns
  %last = udiv i64 %through, %pieces
  %limit = mul i64 %last, %step
  %final = icmp eq i64 %next, %pieces
  %end = select i1 %final, i64 %size, i64 %limit
  %accesses = getelementptr i64, ptr %table, i64 6
  %rest = call ptr %kernel(ptr %accesses, i64 %begin, i64 %end)
  %bad = icmp eq ptr %rest, null
  ret i1 %bad
}

define internal void @take_pieces(i64 %job, i64 %me) nounwind noinline {
start:
  %pieces = and i64 %job, 255
  %shifted = lshr i64 %job, 8
  %threads = and i64 %shifted, 255
  %share = mul i64 %me, %pieces
  %own = udiv i64 %share, %threads
  br label %look
look:
  %tried = phi i64 [0, %start], [%tried.next, %next]
  %ahead = add i64 %own, %tried
  %piece = urem i64 %ahead, %pieces
  %claim = getelementptr [8 x i64], ptr @claims, i64 %piece
  %seen = load atomic i64, ptr %claim monotonic, align 8
  %open = icmp ult i64 %seen, %job
  br i1 %open, label %try, label %next
try:
  %was = atomicrmw umax ptr %claim, i64 %job acq_rel
  %won = icmp ult i64 %was, %job
  br i1 %won, label %work, label %next
work:
  %table = load ptr, ptr @table
  %bad = call i1 @do_piece(ptr %table, i64 %piece, i64 %pieces)
  br i1 %bad, label %fail, label %finish
fail:
  store atomic i64 %job, ptr @failed monotonic, align 8
  br label %finish
finish:
  atomicrmw add ptr @done, i64 1 release
  br label %next
next:
  %tried.next = add i64 %tried, 1
  %more = icmp ult i64 %tried.next, %pieces
  br i1 %more, label %look, label %end
end:
  ret void
}

; Watches a word for a microsecond or so. If it stays the same, lets another thread have the core.
define internal i64 @watch(ptr %word, i64 %old) nounwind noinline {
start:
  br label %look
look:
  %count = phi i64 [0, %start], [%count.next, %again]
  %now = load atomic i64, ptr %word acquire, align 8
  %same = icmp eq i64 %now, %old
  br i1 %same, label %again, label %end
again:
  %count.next = add i64 %count, 1
  %more = icmp ult i64 %count.next, 8000
  br i1 %more, label %look, label %rest
rest:
  %yield = load ptr, ptr @yield
  call i32 %yield()
  br label %end
end:
  ret i64 %now
}

; It stands in a table as a kernel would.
define ptr @share(ptr %table) nounwind {
start:
  %words = load [6 x i64], ptr %table
  %shape = extractvalue [6 x i64] %words, 4
  %count = extractvalue [6 x i64] %words, 5
  %accesses = getelementptr i64, ptr %table, i64 6
  %rest = getelementptr i64, ptr %accesses, i64 %count
  %taken = atomicrmw xchg ptr @busy, i64 1 acquire
  %free = icmp eq i64 %taken, 0
  br i1 %free, label %together, label %alone
alone:
  %bad.alone = call i1 @do_piece(ptr %table, i64 0, i64 1)
  br label %end
together:
  %previous = load atomic i64, ptr @job monotonic, align 8
  %filled = or i64 %previous, 65535
  %serial = add i64 %filled, 1
  %job = or i64 %serial, %shape
  %pieces = and i64 %job, 255
  store ptr %table, ptr @table
  store atomic i64 0, ptr @done monotonic, align 8
  store atomic i64 %job, ptr @job release, align 8
  call void @take_pieces(i64 %job, i64 0)
  br label %wait
wait:
  %known = phi i64 [-1, %together], [%done, %wait]
  %done = call i64 @watch(ptr @done, i64 %known)
  %all = icmp eq i64 %done, %pieces
  br i1 %all, label %leave, label %wait
leave:
  %failed = load atomic i64, ptr @failed monotonic, align 8
  %bad.together = icmp eq i64 %failed, %job
  store atomic i64 0, ptr @busy release, align 8
  br label %end
end:
  %bad = phi i1 [%bad.alone, %alone], [%bad.together, %leave]
  %result = select i1 %bad, ptr null, ptr %rest
  ret ptr %result
}

; A helper takes pieces until there has been no job for about a millisecond.
define void @help(i64 %me) nounwind {
start:
  br label %wait
wait:
  %last = phi i64 [0, %start], [%last, %idle], [%job, %work]
  %waited = phi i64 [0, %start], [%waited.next, %idle], [0, %work]
  %job = call i64 @watch(ptr @job, i64 %last)
  %same = icmp eq i64 %job, %last
  br i1 %same, label %idle, label %work
work:
  call void @take_pieces(i64 %job, i64 %me)
  br label %wait
idle:
  %waited.next = add i64 %waited, 1
  %more = icmp ult i64 %waited.next, 400
  br i1 %more, label %wait, label %end
end:
  ret void
}
