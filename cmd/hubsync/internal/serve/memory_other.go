//go:build !linux

package serve

func releaseStartupPages() {}
