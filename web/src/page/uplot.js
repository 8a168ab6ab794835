// The console's charts take uPlot as a global, and the bundler gives them this instead.

export { default as uPlot } from "uplot";
