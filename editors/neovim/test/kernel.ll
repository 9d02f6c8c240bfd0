define amdgpu_kernel void @count(ptr addrspace(1) %out, i32 %n) {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %done = icmp uge i32 %next, %tid
  br i1 %done, label %exit, label %loop

exit:
  %scaled = mul i32 %next, %n
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %tid
  store i32 %scaled, ptr addrspace(1) %slot
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
