-- Starts wavec for LLVM IR, marks divergent values, and adds :WavecAssembly.

-- Neovim takes `.ll` for another language.
vim.filetype.add({ extension = { ll = 'llvm' } })
vim.api.nvim_set_hl(0, '@lsp.mod.divergent', { link = 'WarningMsg', default = true })

---@class wavec.Listing
---@field function string
---@field resources string
---@field lines { text: string, range: lsp.Range|vim.NIL }[]

---Opens a listing in a split. Enter on a line goes to the IR that it came from.
---@param listing wavec.Listing
local function open_listing(listing)
  local source = vim.api.nvim_get_current_win()
  local buffer = vim.api.nvim_create_buf(false, true)
  local lines = { '; ' .. listing.resources }
  for _, line in ipairs(listing.lines) do
    table.insert(lines, line.text)
  end
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, lines)
  vim.bo[buffer].filetype = 'asm'
  vim.bo[buffer].bufhidden = 'wipe'
  vim.bo[buffer].modifiable = false
  vim.api.nvim_open_win(buffer, true, { split = 'right' })
  vim.keymap.set('n', '<CR>', function()
    local line = listing.lines[vim.fn.line('.') - 1]
    if line and type(line.range) == 'table' and vim.api.nvim_win_is_valid(source) then
      vim.api.nvim_set_current_win(source)
      vim.fn.cursor(line.range.start.line + 1, 1)
    end
  end, { buffer = buffer })
end

---@param position? lsp.Position Where the function is; by default, at the cursor.
local function show_assembly(position)
  local client = vim.lsp.get_clients({ name = 'wavec', bufnr = 0 })[1]
  if not client then
    return vim.notify('wavec does not serve this buffer', vim.log.levels.WARN)
  end
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  params.position = position or params.position
  ---@param listing? wavec.Listing
  client:request('wavec/assembly', params, function(_, listing)
    if listing then
      open_listing(listing)
    else
      vim.notify('There is no code for this function yet', vim.log.levels.INFO)
    end
  end)
end

vim.api.nvim_create_user_command('WavecAssembly', function()
  show_assembly()
end, { desc = 'Show the assembly of the function at the cursor' })

---@param command lsp.Command
vim.lsp.commands['wavec.showAssembly'] = function(command)
  show_assembly(command.arguments[2] --[[@as lsp.Position]])
end

vim.api.nvim_create_autocmd('LspAttach', {
  ---@param event vim.api.keyset.create_autocmd.callback_args
  callback = function(event)
    local client = vim.lsp.get_client_by_id(event.data.client_id)
    if client and client.name == 'wavec' then
      vim.lsp.inlay_hint.enable(true, { bufnr = event.buf })
      if vim.lsp.codelens.enable then
        vim.lsp.codelens.enable(true, { bufnr = event.buf })
      end
    end
  end,
})

vim.lsp.enable('wavec')
