package main

// macro is a canned reply. Agents can use it once it is live.
type macro struct {
	ID    int    `json:"id"`
	Title string `json:"title"`
	Text  string `json:"text"`
	Live  bool   `json:"live"`
}

type macroList struct {
	Macros []macro `json:"macros"`
}

type newMacro struct {
	Title string `json:"title"`
	Text  string `json:"text"`
}

func (d *desk) addMacroTools(group toolGroup) {
	addTool(group, "read", "list_macros", "List the canned replies, live and draft.", d.listMacros)
	addTool(group, "stage", "draft_macro",
		"Draft a canned reply. Nobody can use it until it is published.", d.draftMacro)
	addTool(group, "write", "update_macro", "Change the text of a canned reply, even a live one.", d.updateMacro)
	addTool(group, "delete", "delete_macro", "Delete a canned reply for good.", d.deleteMacro)
	addTool(group, "activate", "publish_macro", "Make a drafted canned reply live.", d.publishMacro)
}

func (d *desk) listMacros(struct{}) (macroList, error) { return macroList{inOrder(d.macros)}, nil }

func (d *desk) draftMacro(in newMacro) (macro, error) {
	d.lastMacro++
	d.macros[d.lastMacro] = macro{ID: d.lastMacro, Title: in.Title, Text: in.Text}
	return d.macros[d.lastMacro], nil
}

func (d *desk) updateMacro(in reply) (macro, error) {
	return edit(d.macros, in.ID, func(m *macro) error {
		m.Text = in.Text
		return nil
	})
}

func (d *desk) deleteMacro(in byID) (macro, error) { return remove(d.macros, in.ID) }

func (d *desk) publishMacro(in byID) (macro, error) {
	return edit(d.macros, in.ID, func(m *macro) error {
		m.Live = true
		return nil
	})
}
