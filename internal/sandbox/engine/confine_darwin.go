package engine

func confine() error { return forbidFiles() }
