---@type vim.lsp.Config
return {
  cmd = { 'wavec', 'lsp' },
  filetypes = { 'llvm' },
  root_markers = { '.git' },
}
