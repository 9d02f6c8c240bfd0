-- Opens a file in real Neovim, edits it, and reads hovers, diagnostics and the assembly.

local function await(what, condition)
  assert(vim.wait(30000, condition, 10), 'timed out waiting for ' .. what)
end

local function hover_at(pattern)
  assert(vim.fn.search(pattern, 'cw') > 0, pattern)
  local client = vim.lsp.get_clients({ name = 'wavec' })[1]
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  return client:request_sync('textDocument/hover', params, 30000, vim.fn.bufnr()).result.contents.value
end

local function expect(text, wanted)
  assert(text:find(wanted, 1, true), ('expected "%s" in:\n%s'):format(wanted, text))
end

vim.cmd.edit(arg[1])
await('the server', function()
  return #vim.lsp.get_clients({ name = 'wavec', bufnr = 0 }) == 1
end)
expect(hover_at([[mul i32 \zs%next]]), 'temporally divergent')
expect(hover_at('%done'), 'llvm.amdgcn.workitem.id.x')

vim.cmd([[silent %s/%next, %tid/%next, %nn/]])
await('an error', function()
  return #vim.diagnostic.get(0) == 1
end)
expect(vim.diagnostic.get(0)[1].message, 'did you mean `%n`?')

vim.cmd([[silent %s/%nn/%n/]])
expect(hover_at([[mul i32 \zs%next]]), '**Uniform**')
await('the code', function()
  return #vim.diagnostic.get(0) == 0 and hover_at('%scaled'):find('_mul') ~= nil
end)

vim.cmd.WavecAssembly()
await('the listing', function()
  return vim.bo.filetype == 'asm'
end)
assert(vim.fn.search('_store_') > 0)
vim.cmd.normal(vim.keycode('<CR>'))
expect(vim.api.nvim_get_current_line(), 'store i32 %scaled')
print('Neovim: ok\n')
